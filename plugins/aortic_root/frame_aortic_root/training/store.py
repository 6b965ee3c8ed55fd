"""Training cases made once, in parallel, and kept on disk."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from frame import Case, Image
from frame_aortic_root.phantom.chest import case_of
from frame_aortic_root.phantom.root_mesh import root_mesh

_LANDMARK = "landmark:"


def stored_cases(folder: Path, make: Callable[[int], Case], seeds: Iterable[int]) -> list[Case]:
    """`make(seed)` for each seed, with the voxels mapped from files in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = list(seeds)
    missing = [seed for seed in seeds if not (folder / f"{seed}.npy").exists()]
    if missing:
        with ProcessPoolExecutor(os.cpu_count(), get_context("spawn"), _use_one_thread) as pool:
            list(pool.map(partial(_store, folder, make), missing))
    return [_load(folder, seed) for seed in seeds]


def _use_one_thread() -> None:
    import numba

    numba.set_num_threads(1)


def _store(folder: Path, make: Callable[[int], Case], seed: int) -> None:
    case = make(seed)
    arrays = {"affine": case.image.affine}
    if case.truth:
        arrays |= {name: case.truth.surface(name).vertices for name in case.truth.structures}
        arrays |= {_LANDMARK + name: point for name, point in case.truth.landmarks.items()}
        arrays["pose"] = case.truth.pose
    np.savez(folder / f"{seed}.npz", allow_pickle=False, **arrays)
    np.save(folder / f"{seed}.part.npy", case.image.array)
    (folder / f"{seed}.part.npy").replace(folder / f"{seed}.npy")


def _load(folder: Path, seed: int) -> Case:
    with np.load(folder / f"{seed}.npz") as arrays:
        image = Image(np.load(folder / f"{seed}.npy", mmap_mode="r"), arrays["affine"], modality="CT")
        if "root" not in arrays:
            return Case(image, None)
        landmarks = {key.removeprefix(_LANDMARK): arrays[key] for key in arrays if key.startswith(_LANDMARK)}
        truth = root_mesh().model(arrays["root"], arrays["cusps"], landmarks)
        return case_of(image, replace(truth, pose=arrays["pose"]))
