"""Running a pipeline on an image, for both Python and the CLI."""

import platform
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from frame import __version__
from frame.engine import Engine
from frame.errors import InputError, unknown
from frame.files.images import read_image
from frame.image import Image
from frame.pipeline import Pipeline
from frame.progress import bar, silent
from frame.result import Result
from frame.stages import Context

if TYPE_CHECKING:
    import SimpleITK

_LIBRARIES = ("numpy", "scipy", "torch")


def run(
    pipeline: str | Path | Pipeline,
    image: "str | Path | np.ndarray | SimpleITK.Image | Image",
    *,
    spacing: ArrayLike | None = None,
    series: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Result:
    """Segment and measure `image` with a shipped pipeline or a pipeline file.

    `image`, `spacing` and `series` are as for `read_image`. `settings` is {dotted key: value}, as with
    `--set`. `model` is a folder of weights to use before the shipped ones. Raises `InputError` for a
    bad call or file, and `AnatomyError` if the anatomy is not found or cannot be measured.
    """
    if not isinstance(pipeline, Pipeline):
        pipeline = Pipeline.load(pipeline, settings)
    elif settings:
        raise InputError("Give settings to Pipeline.load; a loaded pipeline cannot be changed.")
    weights = pipeline.weights(model)
    pipeline = pipeline.sized(weights)
    check_device(device)
    start = perf_counter()
    # Unpacking and hashing leave the interpreter free, so the components' imports run meanwhile.
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(_read_and_hash, image, spacing, series)
        for component in pipeline.components():
            component.warm_up(weights)
        scan, digest = pending.result()
    context, reading = Context(scan, weights, device), perf_counter() - start
    engine = Engine(context)
    # The matrices here are small, and idle BLAS threads spin on the cores that the networks need.
    with threadpool_limits(1, "blas"):
        fitted, findings = engine.run(pipeline, bar if progress else silent)
    versions = {"frame": __version__, "python": platform.python_version()}
    versions |= {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    return Result(
        context.image,
        fitted,
        measurements={name: one for found in findings for name, one in found.measurements.items()},
        tables={name: table for found in findings for name, table in found.tables.items()},
        figures=[figure for found in findings for figure in found.figures],
        flags=context.flags,
        timings={"input": reading, **engine.timings},
        provenance={
            "pipeline": pipeline.name,
            "versions": versions,
            "plugins": {plugin.name: plugin.version for plugin in pipeline.plugins},
            "config": pipeline.config,
            "device": device,
            "input": {
                "sha256": digest,
                "size": context.image.shape.tolist(),
                "spacing": context.image.spacing.round(5).tolist(),
            },
            "weights": weights.digests,
        },
    )


def _read_and_hash(source: Any, spacing: ArrayLike | None, series: int | None) -> tuple[Image, str]:
    image = read_image(source, spacing, series)
    return image, image.digest


def check_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise unknown("device", device, ("cpu", "cuda"))
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise InputError("No CUDA device is available to torch. Use --device cpu.")
