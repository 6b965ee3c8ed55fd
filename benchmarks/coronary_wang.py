"""Wang's three synthetic experiments (section 3.4.1), rebuilt from his description, and kissing vessels.

His images are flat; each is repeated here through a few slices. Sizes are in pixels, which count as millimetres.
"""

import numpy as np
from scipy import ndimage

import frame
from common import Scores
from frame import Image, LevelSet
from frame_coronary.phantom.kissing import kissing_vessels
from frame_coronary.phantom.paint import mask, signed_distance

SHAPE, SLICES = (125, 181), 14
# The overlap of global, local and both, from his tables 3.1 to 3.3.
PUBLISHED = {
    "noise": (0.945, 0.982, 0.987),
    "uneven brightness": (0.845, 0.978, 0.987),
    "two objects": (0.636, 0.857, 0.951),
}


def band(start: tuple[float, float], end: tuple[float, float], radii: tuple[float, float], sway: float) -> np.ndarray:
    share = np.linspace(0, 1, 150)[:, None]
    line = np.add(start, share * np.subtract(end, start)) + sway * np.sin(6 * share) * [1, 0]
    distances = np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1)[:, :, None] - line, axis=-1)
    return (distances < np.linspace(*radii, 150)).any(axis=-1)


def experiments() -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray, dict]]:
    """Each one's clean image, truth, first contour and settings."""
    tree = (
        band((62, 12), (60, 168), (7, 4), 8)
        | band((68, 55), (18, 150), (5, 3), 3)
        | band((60, 85), (110, 160), (5, 3), 3)
    )
    start = ndimage.binary_erosion(tree, iterations=2)
    fading = np.linspace(1, 0.35, SHAPE[1])
    dark, other = band((55, 15), (55, 165), (6, 6), 10), band((67, 15), (67, 165), (6, 6), 10)
    return {
        "noise": (50 + 150.0 * tree, tree, start, {"classes": 2}),
        "uneven brightness": ((70 + 150.0 * tree) * fading, tree, start, {"classes": 2}),
        "two objects": (
            np.where(dark, 50.0, np.where(other, 120, 230)),
            dark,
            ndimage.binary_dilation(dark, iterations=2),
            {"classes": 3, "inside": "dark"},
        ),
    }


def overlap(clean: np.ndarray, truth: np.ndarray, start: np.ndarray, settings: dict, terms: str) -> float:
    noisy = clean + np.random.default_rng(0).normal(0, 15, SHAPE)
    context = frame.Context(Image(np.tile(noisy, (SLICES, 1, 1)), np.eye(4)))
    model = frame.Model({"vessel": LevelSet.of(Image(np.tile(0.5 - start, (SLICES, 1, 1)), np.eye(4)))})
    detector = frame.component("detector", "region", terms=terms, step_mm=0.5, radius_mm=7, **settings)
    flow = frame.component("regulariser", "curvature_flow", smoothing_mm=0.35)
    for _ in range(30):
        seen = detector.detect(model.boundary("vessel"), context)
        model = flow.regularise(model, frame.Evidence({"vessel": seen}), context)
    found = frame.label_image(model, context.image).array[SLICES // 2] > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def kissing(seed: int, filling: float) -> tuple[float, float, float]:
    """False positives before and after removal, and true positives after it, in per cent of the arteries."""
    image, arteries, vein = kissing_vessels(seed, filling)
    both = frame.Model(
        {"lumen": LevelSet.of(signed_distance([*arteries, vein], image))}, {"ostium_left": arteries[0].points[0]}
    )
    cleaned = frame.component("constraint", "kissing_vessels").plausible(both, frame.Context(image))
    truth = mask(arteries, image).array > 0
    before, after = (frame.label_image(model, image).array > 0 for model in (both, cleaned))
    return tuple(100 * own.sum() / truth.sum() for own in (before & ~truth, after & ~truth, after & truth))


def main() -> None:
    scores = Scores()
    for name, experiment in experiments().items():
        found = [overlap(*experiment, terms) for terms in ("global", "local", "both")]
        for terms, own, his in zip(("global", "local", "both"), found, PUBLISHED[name], strict=True):
            scores.note(f"{name}: overlap, {terms} (Wang: {his})", own)
        verdict = "holds" if found[0] < found[1] < found[2] else "does not hold"
        print(f"{name}: his ranking {'cannot be judged, as all three tie' if np.ptp(found) < 0.005 else verdict}")
    for filling in (0.5, 0.75, 1.0):
        before, after, kept = np.mean([kissing(seed, filling) for seed in range(2000, 2010)], axis=0)
        scores.note(f"vein {filling:.0%} as bright: false positives before", before, "%")
        scores.at_most(f"vein {filling:.0%} as bright: false positives after", after, 10, "%")
        scores.at_least(f"vein {filling:.0%} as bright: arteries kept, with the rising branch", kept, 95, "%")
    scores.finish()


if __name__ == "__main__":
    main()
