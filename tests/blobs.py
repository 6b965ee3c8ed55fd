"""A made-up anatomy to train on: a bent, tapering body in two parts, labelled 2 and 5, some 8 cm long."""

import numpy as np
from scipy.ndimage import gaussian_filter

import frame
from frame import geometry as g
from frame.files.nifti import write_nifti
from shapes import positions

SHAPE = (44, 32, 28)
GRID = g.centred_grid(2.5, SHAPE)


def blob(seed):
    rng = np.random.default_rng(seed)
    local = (positions(GRID, SHAPE) - rng.normal(0, 3, 3)) @ g.random_rotation(rng, 12)
    x, y, z = np.moveaxis(local / rng.normal([38, 19, 14], 1.5), -1, 0)
    labels = (x**2 + ((y - 0.4 * x**2) / (1 + 0.3 * x)) ** 2 + z**2 < 1) * np.where(x > 0.1, 2, 5)
    values = gaussian_filter(np.choose(labels, [300.0, 0, 900, 0, 0, 600]), 0.6) + rng.normal(0, 15, labels.shape)
    return frame.Image(values.astype(np.int16), GRID), frame.Image(labels.astype(np.uint8), GRID)


def write_dataset(folder, count, images="images", labels="labels", channel=""):
    for name in (images, labels):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        image, mask = blob(number)
        write_nifti(folder / images / f"case{number}{channel}.nii.gz", image)
        write_nifti(folder / labels / f"case{number}.nii.gz", mask)
    return folder
