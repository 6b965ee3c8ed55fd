"""`coronary` on the real contrast scans: what it follows, whether it leaks, and overlays in build/ to judge by eye."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import frame
from common import BUILD, CHEST, CONTRAST_SCANS, Scores, require_data
from frame.geometry import resampled, rotation_minimising_frames

WANTED = {"totalseg-cta/ct.nii.gz": ("LM", "LAD", "LCx", "RCA"), "lidc-0004": ("LM", "LAD")}
ACROSS = np.arange(-10, 10.1, 0.25)


def leaks(image: frame.Image, points: np.ndarray, blood: float) -> tuple[float, float]:
    """The per cent of the axis in a pool of blood, and in the lung: where most of a sphere of 4 mm around it is."""
    directions = np.random.default_rng(0).normal(size=(60, 3))
    around = image.sample(points[:, None] + 4 * directions / np.linalg.norm(directions, axis=1)[:, None], 0)
    return 100 * ((around > 0.75 * blood).mean(axis=1) > 0.8).mean(), 100 * ((around < -500).mean(axis=1) > 0.6).mean()


def overlay(name: str, result: frame.Result, blood: float) -> None:
    """The tree from the front and from below, and its longest branches straightened, 15 mm past their ends."""
    mesh, lumen = result.findings.meshes["centrelines"], result.model.structures["lumen"]
    lines = [mesh.points[line] for line in mesh.lines]
    routes = []
    for line in lines:
        if not any(np.linalg.norm(other[0] - line[-1]) < 0.5 for other in lines):
            while parents := [other for other in lines if np.linalg.norm(other[-1] - line[0]) < 0.5]:
                line = np.vstack([parents[0][:-1], line])
            routes.append(line)
    routes = sorted(routes, key=len, reverse=True)[:9]
    figure = plt.figure(figsize=(16, 10))
    cells = figure.add_gridspec(max(len(routes), 2), 3)
    for axis, cell in ((2, cells[: cells.nrows // 2, 0]), (1, cells[cells.nrows // 2 :, 0])):
        axes, vertices = figure.add_subplot(cell, aspect=1), lumen.surface().vertices[::5]
        axes.scatter(vertices[:, 0], vertices[:, axis] * (2 * axis - 3), 0.2, vertices[:, 3 - axis])
        for number, route in enumerate(routes):
            axes.text(route[-1, 0], route[-1, axis] * (2 * axis - 3), str(number), color="red")
    for number, route in enumerate(routes):
        ahead = route[-1] - route[-min(8, len(route))]
        line = resampled(np.vstack([route, route[-1] + 15 * ahead / np.linalg.norm(ahead)]), 0.25)
        line = ndimage.gaussian_filter1d(line, 4, axis=0, mode="nearest")
        at = line + ACROSS[:, None, None] * rotation_minimising_frames(line)[..., 0]
        axes = figure.add_subplot(cells[number, 1:], xticks=[], yticks=[], ylabel=number, anchor="W")
        axes.imshow(result.image.sample(at), "gray", vmin=-200, vmax=1.2 * blood)
        axes.contour(lumen.signed_distance(at), [0], colors="red", linewidths=0.4)
    figure.tight_layout()
    BUILD.mkdir(exist_ok=True)
    figure.savefig(BUILD / f"coronary-{name.split('/')[0].split('.')[0]}.png", dpi=90)


def main() -> None:
    require_data()
    scores = Scores()
    for name in sys.argv[1:] or CONTRAST_SCANS:
        try:
            result = frame.run("coronary", CHEST / name)
        except frame.AnatomyError as refusal:
            print(f"{name}: {refusal}")
            scores.at_most(f"{name}: arteries wanted and not found", len(WANTED.get(name, ())), 0)
            continue
        for artery in ("LM", "LAD", "LCx", "RCA"):
            length = sum(row["length"] for row in result.tables["branches"] if row["artery"] == artery)
            if artery in WANTED.get(name, ()):
                scores.at_least(f"{name}: {artery}", length, 2 if artery == "LM" else 40, "mm")
            else:
                scores.note(f"{name}: {artery}", length, "mm")
        points, ostia = result.findings.meshes["centrelines"].points, np.array(list(result.landmarks.values()))
        blood = float(np.quantile(result.image.sample(ostia[0] + np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T), 0.8))
        points = points[np.linalg.norm(points[:, None] - ostia, axis=2).min(axis=1) > 4]
        for place, share in zip(("a chamber", "the lungs"), leaks(result.image, points, blood), strict=True):
            scores.at_most(f"{name}: axis in {place}", share, 0, "%")
        overlay(name, result, blood)
    scores.finish()


if __name__ == "__main__":
    main()
