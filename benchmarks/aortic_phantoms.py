"""aortic_nn on 50 phantoms that no training has seen, with slices of 1 mm or less. About 4 minutes."""

import numpy as np

import frame
from common import Scores
from frame.geometry import intersecting_faces

SEEDS = range(1000, 1050)


def main() -> None:
    surface = {"root": [], "cusps": []}
    landmarks, errors = [], {}
    failed = reviewed = tangled = missed = invented = 0
    for seed in SEEDS:
        phantom = frame.phantom("chest", seed, slice_mm=np.random.default_rng(seed).uniform(0.4, 1))
        try:
            result = frame.run("aortic_nn", phantom.image)
        except frame.AnatomyError:
            failed += 1
            continue
        reviewed += result.status == "review"
        mesh = frame.Assembly.of(result.model)
        tangled += len(intersecting_faces(mesh.vertices, mesh.faces)) > 0
        for name, rows in surface.items():
            found, true = result.model.surface(name), phantom.truth.surface(name)
            both = np.abs(np.r_[found.signed_distance(true.vertices), true.signed_distance(found.vertices)])
            rows.append((both.mean(), both.max()))
        truth = phantom.truth.named_landmarks()
        missed += len(truth.keys() - result.landmarks.keys())
        invented += len(result.landmarks.keys() - truth.keys())
        landmarks += [np.linalg.norm(np.subtract(result.landmarks.get(name, np.inf), at)) for name, at in truth.items()]
        for name, true in phantom.measurements.items():
            if None not in (true.value, result.measurements[name].value):
                errors.setdefault((name, true.unit), []).append(result.measurements[name].value - true.value)

    scores = Scores()
    scores.at_most("failed", failed, 0)
    scores.at_most("self-intersecting", tangled, 0)
    scores.note("status review", reviewed)
    scores.note("ostia not seen", missed)
    scores.note("ostia reported where there is none", invented)
    for name, rows in surface.items():
        scores.at_most(f"{name}: mean surface error", np.mean(rows, axis=0)[0], 0.35, "mm")
        scores.at_most(f"{name}: Hausdorff distance, mean of the cases", np.mean(rows, axis=0)[1], 2.5, "mm")
        scores.note(f"{name}: Hausdorff distance, worst case", np.max(rows, axis=0)[1], "mm")
    scores.at_most("median landmark error", np.median(landmarks), 0.75, "mm")
    scores.at_most("annulus area error, SD", np.std(errors["annulus_area", "mm2"], ddof=1), 10, "mm2")
    for (name, unit), values in errors.items():
        print(f"{name:<34} error {np.mean(values):+6.2f} ± {np.std(values, ddof=1):5.2f} {unit}")
    scores.finish()


if __name__ == "__main__":
    main()
