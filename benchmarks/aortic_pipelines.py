"""Palmer's table 4.1 redone for the five aortic pipelines on 36 unseen phantoms; then each on the real scans."""

from collections import defaultdict
from time import perf_counter

import numpy as np

import frame
from aortic_real import HINGE_CENTRE
from common import CHEST, CONTRAST_SCANS, Scores
from frame.evaluation import surface_errors
from frame_aortic_root.anatomy import HINGES
from frame_aortic_root.training.real import labelled_points

PIPELINES = ("aortic_asm", "aortic_zheng", "aortic_rf", "aortic_mlp", "aortic_nn")
SURFACE_TARGETS = {"aortic_rf": 0.7, "aortic_mlp": 0.8}
SEEDS = range(1000, 1036)
FOUND_MM = 8


def on_phantoms(scores: Scores) -> None:
    rows = defaultdict(list)
    for seed in SEEDS:
        phantom = frame.phantom("chest", seed, slice_mm=np.random.default_rng(seed).uniform(0.4, 1), size_mm=[130] * 3)
        for name in PIPELINES:
            start = perf_counter()
            try:
                result = frame.run(name, phantom.image)
            except frame.AnatomyError:
                continue
            seconds = perf_counter() - start
            wall, cusps = (surface_errors(result.model.surface(s), phantom.truth.surface(s)) for s in ("root", "cusps"))
            area = result.measurements["annulus_area"].value - phantom.measurements["annulus_area"].value
            rows[name].append((wall["surface_mean_mm"], wall["hausdorff_mm"], cusps["surface_mean_mm"], area, seconds))
    print(
        "pipeline | refused | wall mean, mm | wall Hausdorff, mm | cusps mean, mm | annulus area error, mm2 | seconds"
    )
    for name, own in rows.items():
        columns = [f"{np.mean(c):.2f} ± {np.std(c, ddof=1):.2f}" for c in np.transpose(own)[:-1]]
        print(" | ".join([name, str(len(SEEDS) - len(own)), *columns, f"{np.median(own, axis=0)[-1]:.2f}"]))
    for name, target in SURFACE_TARGETS.items():
        scores.at_most(f"{name}: mean wall error", np.mean(rows[name], axis=0)[0], target, "mm")
        scores.at_most(f"{name}: median time a scan", np.median(rows[name], axis=0)[-1], 2.5, "s")


def on_real_scans(scores: Scores) -> None:
    centres = {scan: np.mean([own["landmarks"][n] for n in HINGES], axis=0) for scan, own in labelled_points().items()}
    for name in PIPELINES:
        distances, silent = [], 0
        for scan in CONTRAST_SCANS:
            try:
                result = frame.run(name, CHEST / scan)
            except frame.AnatomyError:
                distances.append(np.inf)
                continue
            centre = np.mean([result.landmarks[hinge] for hinge in HINGES], axis=0)
            distances.append(np.linalg.norm(centre - centres.get(scan, HINGE_CENTRE)))
            silent += distances[-1] > FOUND_MM and result.status == "ok"
        print(
            f"{name}: found in {sum(d <= FOUND_MM for d in distances)} of 5; centres off by {np.round(distances, 1)} mm"
        )
        scores.at_most(f"{name}: failures with status ok", silent, 0)
        if name in SURFACE_TARGETS:
            scores.at_most(f"{name}: annulus centre on totalseg-cta", distances[-1], FOUND_MM, "mm")


if __name__ == "__main__":
    all_scores = Scores()
    on_phantoms(all_scores)
    if CHEST.is_dir():
        on_real_scans(all_scores)
    all_scores.finish()
