"""Parts of the body without a root, painted from one subject's organ labels, so that the search learns to say no."""

import json
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

import frame
from frame import Case, Image
from frame.geometry import affine
from frame_aortic_root.phantom.tissues import AIR, Tissues
from frame_aortic_root.training.synthetic import FIRST_SEED

_ARTERIES = ("aorta", "artery", "trunk", "pulmonary_vein", "atrial")
_ENHANCING = ("vein", "vena", "kidney", "spleen", "pancreas", "thyroid")
_BONES = ("rib", "vertebra", "sacrum", "hip", "femur", "humerus", "scapula", "clavicula", "sternum", "skull")


def rootless(data: Path, number: int) -> Case:
    """The body below the heart, or every third time above it."""
    rng = np.random.default_rng(4 * FIRST_SEED + number)
    labels = frame.read_image(data / "chest-ct" / "totalseg-s0327-labels.nii.gz").upright()
    names = json.loads((data / "chest-ct" / "totalseg-s0327-labels.json").read_text("utf-8"))
    hu = Tissues.random(rng)
    values = np.zeros(256, np.float32)
    for label, name in names.items():
        values[int(label)] = _attenuation(name, hu, rng)
    heart = next(int(label) for label, name in names.items() if name == "heart")
    lowest, highest = np.flatnonzero((labels.array == heart).any(axis=(1, 2)))[[0, -1]]
    first, last = (highest + 5, len(labels.array)) if number % 3 == 0 else (0, lowest + 12)
    organs = labels.array[first:last].astype(int)

    nearness = uniform_filter((organs > 0).astype(np.float32), 25)
    filling = np.where(nearness > rng.uniform(0.45, 0.9), hu.muscle, np.where(nearness > 0.02, hu.fat, AIR))
    volume = gaussian_filter(np.where(organs > 0, values[organs], filling).astype(np.float32), 0.6)
    volume += rng.uniform(5, 25) * rng.standard_normal(volume.shape, dtype=np.float32)
    return Case(Image(volume.astype(np.int16), labels.affine @ affine(shift=[0, 0, first])), None)


def _attenuation(name: str, hu: Tissues, rng: np.random.Generator) -> float:
    if any(word in name for word in _ARTERIES):
        return hu.aorta
    if any(word in name for word in _ENHANCING):
        return 50 + hu.aorta * rng.uniform(0.1, 0.7)
    if any(word in name for word in _BONES):
        return rng.uniform(200, 550)
    if "lung" in name or name == "trachea" or (name in ("colon", "stomach") and rng.random() < 0.3):
        return hu.lung
    return hu.liver if name == "liver" else rng.uniform(20, 110)
