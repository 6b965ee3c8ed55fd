"""Phantoms cut to what each network looks at. Their seeds start where users' seeds never go."""

from dataclasses import replace

import numpy as np

from frame import Case
from frame_aortic_root.phantom.chest import Chest
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.phantom.tissues import BLOOD

FIRST_SEED = 2**32
CLOSE_MM = 88


def close_phantom(number: int) -> Case:
    """The root and its neighbours at the scanner's resolution."""
    rng = np.random.default_rng([FIRST_SEED + number, 2])
    return Chest.random(FIRST_SEED + number).scan(Scanner.random(rng), rng, [CLOSE_MM] * 3)


def wide_phantom(number: int) -> Case:
    """The chest and upper abdomen in coarse voxels. Some lack contrast, so that a refusal can name that cause."""
    seed = 2 * FIRST_SEED + number
    rng = np.random.default_rng([seed, 2])
    scanner = Scanner.random(rng, slice_mm=rng.uniform(2, 3))
    scanner = replace(scanner, pixel_mm=1.9, blur_mm=0.7, noise_hu=0.6 * scanner.noise_hu)
    chest = Chest.random(seed, BLOOD + rng.uniform(0, 100) * rng.integers(2) if number % 8 == 0 else None)
    return chest.scan(scanner, rng, (260, 230, 280), rng.normal([0, 15, -15], [5, 5, 25]))
