"""`lymphatic` on one stack stored in other ways, on stacks without a vessel, on time series and on the organoid."""

import numpy as np

import frame
from common import DATA, Scores


def diameters(array: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    found = frame.run("lymphatic", array, spacing=spacing).measurements
    return np.array([found[f"{wall}_diameter_mean"].value for wall in ("inner", "outer")])


def refused(image: frame.Image) -> bool:
    try:
        frame.run("lymphatic", image)
    except frame.AnatomyError:
        return True
    return False


def main() -> None:
    scores, swapped, narrowed = Scores(), [], []
    for seed, order in enumerate([(0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)] * 2, start=6000):
        image = frame.phantom("confocal", seed).image
        array, spacing = image.array, 1e3 * image.spacing
        usual = diameters(array, spacing)
        swapped.append(diameters(array.transpose(order), spacing[::-1][list(order)][::-1]) / usual - 1)
        other = array.astype(np.uint16) * 257 if array.dtype == np.uint8 else (array >> 4).astype(np.uint8)
        narrowed.append(diameters(other, spacing) / usual - 1)
    scores.at_most("axes swapped: greatest change of a diameter, 10 phantoms", 100 * np.abs(swapped).max(), 1, "%")
    scores.at_most("8 against 16 bit: greatest change of a diameter", 100 * np.abs(narrowed).max(), 1, "%")

    empty = [refused(frame.phantom("confocal", seed, empty=True).image) for seed in range(6100, 6120)]
    scores.at_least("stacks of debris alone that are refused, of 20", sum(empty), 20)

    errors = []
    for seed, fraction in enumerate((20, 45, 70), start=6200):
        series = frame.phantom("confocal", seed, frames=3, period=4, ejection_fraction=fraction, radius_voxels=30)
        errors.append(frame.run("lymphatic", series.image).measurements["ejection_fraction"].value - fraction)
    scores.note("ejection fractions of 20, 45 and 70 %: greatest error", np.abs(errors).max(), "points")

    organoid = DATA / "vessels" / "organoid-confocal.tif"
    if organoid.is_file():
        channels = [refused(frame.read_image(organoid, channel=channel)) for channel in (0, 1)]
        scores.at_least("channels of the closed organoid that are refused, of 2", sum(channels), 2)
    else:
        print("Skipped: the organoid was not found. Set FRAME_DATA to its folder.")
    scores.finish()


if __name__ == "__main__":
    main()
