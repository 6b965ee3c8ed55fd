"""Short vessels to train on. Their optics range wider than the phantom's own, as other microscopes' will."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from frame import Image
from frame_lymphatic.marked import Marked
from frame_lymphatic.phantom.scene import Scene, draw_scene

FIRST_SEED = 1_000_000
"""Benchmarks and tests use lower seeds."""


def training_scene(number: int) -> Scene:
    rng = np.random.default_rng([FIRST_SEED, number])

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    radius = between(70, 170) if rng.random() < 0.14 else between(9, 70)
    scene = draw_scene(
        FIRST_SEED + number,
        radius_voxels=radius,
        wall_radii=between(0.03, 0.42),
        length_radii=max(min(2.2, 90 / radius), 0.6, 26 / radius),
        max_turn=25 if radius < 50 else 8,
        irregular=rng.uniform(0, 1.25),
    )
    scope = scene.microscope
    if rng.random() < 0.5:
        blur = between(0.4, 1.2 + radius / 50)
        z_blur = max(
            min(blur * between(1, 6), 0.2 * radius), scope.z_ratio * between(0.25, 1.3 if radius > 25 else 0.7)
        )
        scope = replace(
            scope, blur=blur, z_blur=z_blur, photons=between(5, 2000), depth_fade=between(0.07, 1),
            side_fade=between(0.1, 1), haze=between(0.003, 0.35), glow=rng.uniform(0, 0.3) * (rng.random() < 0.3),
        )  # fmt: skip
    if rng.random() < 0.2:
        scene.stain.patches **= np.float32(rng.uniform(0, 0.4))
        scene.stain.grain[:] = 1
    return replace(scene, microscope=scope)


def training_case(number: int, folder: Path) -> Marked:
    """Drawn once, and then read from `folder`."""
    voxels, rest = folder / f"{number}.npy", folder / f"{number}.npz"
    if not rest.exists():
        scene = training_scene(number)
        image, walls = scene.image(), scene.walls()
        seen = np.flatnonzero(image.contains(walls["outer"]).any(axis=1))
        rows = slice(max(seen[0] - 4, 0), seen[-1] + 5)
        np.save(voxels, image.array)
        np.savez(folder / "draft.npz", affine=image.affine, inner=walls["inner"][rows], outer=walls["outer"][rows])
        (folder / "draft.npz").rename(rest)
    with np.load(rest) as saved:
        image = Image(np.asarray(np.load(voxels, mmap_mode="r")), saved["affine"])
        return Marked(image, {name: saved[name] for name in ("inner", "outer")}, image.contains(saved["outer"]))
