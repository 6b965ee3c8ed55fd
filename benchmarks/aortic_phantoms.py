"""aortic_nn on phantoms that no training or calibration has seen, with slices of 1 mm or less. About 15 minutes."""

from collections import defaultdict

import numpy as np

import frame
from common import Scores
from frame.evaluation import surface_errors
from frame.geometry import intersecting_faces

SEEDS, BICUSPID_SEEDS, THICK_SEEDS, WHOLE_SEEDS = (
    range(1000, 1050),
    range(1050, 1080),
    range(1080, 1110),
    range(1110, 1120),
)
MAIN = (
    "annulus_area", "annulus_perimeter", "annulus_diameter_min", "annulus_diameter_max", "lvot_area", "sinus_diameter",
    "stj_diameter", "stj_height", "coronary_height_left", "coronary_height_right", "root_angle",
)  # fmt: skip
HEAVY_CALCIUM_MM3 = 300


def runs(seeds, slices=(0.4, 1), **options):
    """Each phantom with its result, or with None where it was refused."""
    for seed in seeds:
        phantom = frame.phantom("chest", seed, slice_mm=np.random.default_rng(seed).uniform(*slices), **options)
        try:
            yield phantom, frame.run("aortic_nn", phantom.image)
        except frame.AnatomyError:
            yield phantom, None


class Tally:
    def __init__(self):
        self.errors, self.covered = defaultdict(list), defaultdict(list)
        self.calcium, self.failed = [], 0

    def add(self, phantom, result):
        self.failed += result is None
        if result is None:
            return
        for name, true in phantom.measurements.items():
            found = result.measurements[name]
            if None not in (true.value, found.value):
                self.errors[name].append(found.value - true.value)
                if found.uncertainty is not None:
                    self.covered[name].append(abs(found.value - true.value) <= found.uncertainty)
        self.calcium.append(phantom.measurements["calcium_volume"].value)

    def mean_size(self, name):
        return np.abs(self.errors[name]).mean()


def surfaces_and_landmarks(scores, tally):
    surface, landmarks = defaultdict(list), []
    reviewed = tangled = missed = invented = 0
    for phantom, result in runs(SEEDS, size_mm=[140] * 3):
        tally.add(phantom, result)
        if result is None:
            continue
        reviewed += result.status == "review"
        mesh = frame.Assembly.of(result.model, ("root", "cusps"))
        tangled += len(intersecting_faces(mesh.vertices, mesh.faces)) > 0
        for name in ("root", "cusps"):
            errors = surface_errors(result.model.surface(name), phantom.truth.surface(name))
            surface[name].append((errors["surface_mean_mm"], errors["hausdorff_mm"]))
        truth = phantom.truth.named_landmarks()
        missed += len(truth.keys() - result.landmarks.keys())
        invented += len(result.landmarks.keys() - truth.keys())
        landmarks += [np.linalg.norm(np.subtract(result.landmarks.get(name, np.inf), at)) for name, at in truth.items()]
    scores.at_most("failed", tally.failed, 0)
    scores.at_most("self-intersecting", tangled, 0)
    scores.note("status review", reviewed)
    scores.note("ostia not seen", missed)
    scores.note("ostia reported where there is none", invented)
    for name, limit in (("root", 0.35), ("cusps", 0.6)):
        scores.at_most(f"{name}: mean surface error", np.mean(surface[name], axis=0)[0], limit, "mm")
        scores.at_most(f"{name}: Hausdorff distance, mean of the cases", np.mean(surface[name], axis=0)[1], 2.5, "mm")
        scores.note(f"{name}: Hausdorff distance, worst case", np.max(surface[name], axis=0)[1], "mm")
    scores.at_most("median landmark error", np.median(landmarks), 0.75, "mm")


def sizes(scores, tally):
    scores.at_most("annulus area error, SD", np.std(tally.errors["annulus_area"], ddof=1), 10, "mm2")
    scores.at_most("annulus perimeter error, SD", np.std(tally.errors["annulus_perimeter"], ddof=1), 0.8, "mm")
    for name in ("coronary_height_left", "coronary_height_right", "sinus_diameter", "stj_diameter"):
        scores.at_most(f"{name}: mean error", tally.mean_size(name), 0.7, "mm")
    for name in (name for name in tally.errors if name.startswith("carm")):
        scores.at_most(f"{name}: mean error", tally.mean_size(name), 3, "deg")
    true, errors = np.array(tally.calcium), np.array(tally.errors["calcium_volume"])
    some, heavy = true > 10, true > HEAVY_CALCIUM_MM3
    scores.at_most(
        f"calcium, {some.sum()} with over 10 mm3: mean error", 100 * np.abs(errors[some] / true[some]).mean(), 15, "%"
    )
    scores.note("calcium, the others: largest error", np.abs(errors[~some]).max(), "mm3")
    scores.note(
        f"annulus area, {heavy.sum()} with heavy calcium: mean signed error",
        np.array(tally.errors["annulus_area"])[heavy].mean(),
        "mm2",
    )
    for name, values in tally.errors.items():
        if not name.startswith("aorta"):
            print(f"{name:<34} error {np.mean(values):+6.2f} ± {np.std(values, ddof=1):5.2f}")


def intervals(scores, tally):
    """With 30 more that are bicuspid, and 30 with slices of 1 to 3 mm."""
    for pair in runs(BICUSPID_SEEDS, bicuspid=True, size_mm=[90] * 3):
        tally.add(*pair)
    for pair in runs(THICK_SEEDS, (1, 3), size_mm=[90] * 3):
        tally.add(*pair)
    scores.note("refused, of all 110", tally.failed)
    scores.between(
        "intervals that cover the truth, all", 100 * np.concatenate([*tally.covered.values()]).mean(), 90, 99, "%"
    )
    for name in MAIN:
        scores.between(f"  {name}", 100 * np.mean(tally.covered[name]), 90, 99, "%")


def whole_aortas(scores):
    tally, walls, shares = Tally(), [], []
    for phantom, result in runs(WHOLE_SEEDS, (1, 1.5), size_mm=(170, 250, 290)):
        tally.add(phantom, result)
        walls.append(surface_errors(result.model.surface("aorta"), phantom.truth.surface("aorta"))["surface_mean_mm"])
        shares.append(result.measurements["aorta_length"].value / phantom.measurements["aorta_length"].value)
    scores.note("whole aorta: mean surface error", np.mean(walls), "mm")
    scores.note("whole aorta: least share of its length followed", min(shares))
    for name in (name for name in tally.errors if name.startswith("aorta")):
        scores.note(f"  {name}: mean error, of {len(tally.errors[name])}", tally.mean_size(name))


if __name__ == "__main__":
    all_scores, all_runs = Scores(), Tally()
    for part in (surfaces_and_landmarks, sizes, intervals):
        part(all_scores, all_runs)
    whole_aortas(all_scores)
    all_scores.finish()
