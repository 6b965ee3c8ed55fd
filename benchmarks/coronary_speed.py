"""Vesselness beside SimpleITK's, and both coronary pipelines on a 512 x 512 x 286 phantom."""

import sys
from time import perf_counter

import numpy as np

from common import BUILD, Scores, process

SCAN = BUILD / "coronary" / "speed.npz"
SCALES, CONTRAST = (0.7, 1.1, 1.7), 50.0


def scan():
    import frame

    if not SCAN.exists():
        SCAN.parent.mkdir(parents=True, exist_ok=True)
        image = frame.phantom("coronary", 2000, slice_mm=0.5, size_mm=(512 * 0.4, 512 * 0.4, 286 * 0.5)).image
        np.savez(SCAN, array=image.array, affine=image.affine)
    with np.load(SCAN) as saved:
        return frame.Image(saved["array"], saved["affine"], "CT")


def seconds(work, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def filters(scores: Scores) -> None:
    import SimpleITK as sitk
    from scipy.ndimage import gaussian_filter

    from frame.geometry import vesselness

    whole = scan()
    voxels, spacing = whole.array[40:237, 128:384, 128:384].astype(np.float32), whole.spacing
    image, found = sitk.GetImageFromArray(voxels), {}
    image.SetSpacing(spacing.tolist())

    def objectness(smooth: sitk.Image, scale: float) -> np.ndarray:
        return sitk.GetArrayFromImage(sitk.ObjectnessMeasure(smooth, 0.5, 0.5, CONTRAST / scale**2, False, 1, True))

    def theirs() -> None:
        found["theirs"] = np.max([objectness(sitk.SmoothingRecursiveGaussian(image, s), s) for s in SCALES], axis=0)

    def ours() -> None:
        found["ours"] = vesselness(voxels, spacing, SCALES, CONTRAST)

    own, peer = seconds(ours, 3), seconds(theirs, 1)
    scores.note("vesselness, 256 x 256 x 197, three scales", own, "s")
    scores.note("SimpleITK ObjectnessMeasure", peer, "s")
    scores.at_least("times as fast", peer / own, 10)
    # ITK's recursive filter only approximates a Gaussian, so values are also compared after the same smoothing.
    differences = np.abs(found["ours"] - found["theirs"])
    scores.at_most("difference, mean x 1000", 1000 * differences.mean(), 1)
    scores.at_most("difference, 99.9th percentile", np.quantile(differences[::2], 0.999), 0.02)
    part = voxels[:64]
    smooth = sitk.GetImageFromArray(gaussian_filter(part, SCALES[1] / spacing[::-1], mode="nearest", truncate=3.5))
    smooth.SetSpacing(spacing.tolist())
    differences = np.abs(vesselness(part, spacing, SCALES[1:2], CONTRAST) - objectness(smooth, SCALES[1]))
    scores.at_most("after the same smoothing, 99.99th percentile x 1000", 1000 * np.quantile(differences, 0.9999), 1)


def time_pipeline(name: str) -> None:
    import frame

    image = scan()
    best = seconds(lambda: frame.run(name, frame.Image(image.array, image.affine, "CT")), 2)
    SCAN.with_suffix(".seconds").write_text(str(best))


def main() -> None:
    scores = Scores()
    process(__file__, "draw")
    for name in ("coronary", "coronary_levelset"):
        memory = process(__file__, name)[1]
        scores.at_most(
            f"{name}: image in memory to measurements", float(SCAN.with_suffix(".seconds").read_text()), 8, "s"
        )
        scores.at_most(f"{name}: peak memory", memory, 2.5, "GB")
    filters(scores)
    scores.finish()


if __name__ == "__main__":
    if not sys.argv[1:]:
        main()
    elif sys.argv[1] == "draw":
        scan()
    else:
        time_pipeline(sys.argv[1])
