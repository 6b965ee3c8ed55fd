"""Running a pipeline on an image or a segmentation, for both Python and the CLI."""

import platform
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from frame import __version__
from frame.engine import Engine
from frame.errors import InputError, unknown
from frame.files.images import read_image, voxel_size
from frame.files.landmarks import Landmarks, given_landmarks
from frame.image import Image
from frame.pipeline import Pipeline
from frame.progress import bar, silent
from frame.result import Result
from frame.stages import Context
from frame.units import MM_IN

if TYPE_CHECKING:
    import SimpleITK

_LIBRARIES = ("numpy", "scipy", "torch")


def run(
    pipeline: str | Path | Pipeline,
    image: "str | Path | np.ndarray | SimpleITK.Image | Image",
    *,
    spacing: ArrayLike | None = None,
    series: int | None = None,
    phase: float | None = None,
    channel: int | None = None,
    landmarks: Landmarks | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Result:
    """Segment and measure `image` with a shipped pipeline or a pipeline file.

    `image`, `series`, `phase` and `channel` are as for `read_image`, and so is `spacing`, but in the pipeline's
    length unit. `landmarks` is a file or {name: LPS point}, and they are kept exactly. `settings` is {dotted key:
    value}, as with `--set`. `model` is a folder of weights to use before the shipped ones. Raises `InputError`
    for a bad call or file, and `AnatomyError` if the anatomy is not found or cannot be measured.
    """
    loaded = _loaded(pipeline, settings, measuring=False)

    def read() -> Context:
        return Context(read_image(image, _in_mm(spacing, loaded), series, phase, channel))

    return _execute(loaded, read, landmarks, model, device, progress)


def measure(
    pipeline: str | Path | Pipeline,
    segmentation: Any,
    *,
    image: "str | Path | np.ndarray | SimpleITK.Image | Image | None" = None,
    label: int | list[int] | None = None,
    unit: str | None = None,
    spacing: ArrayLike | None = None,
    series: int | None = None,
    phase: float | None = None,
    channel: int | None = None,
    landmarks: Landmarks | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Result:
    """Measure a `segmentation` from any tool: a mask as `run` takes an image, a mesh file or a pyvista mesh.

    `label` picks one or several of a mask's values, and `unit` (um, mm, cm or m) is a mesh's. `image` is the scan
    that it was made from. The rest is as for `run`.
    """
    from frame.files.given import grid_of, read_given, require_overlap

    loaded = _loaded(pipeline, settings, measuring=True)

    def read() -> Context:
        voxel = _in_mm(spacing, loaded)
        given = read_given(segmentation, label, unit or loaded.length_unit, voxel)
        if image is None:
            return Context(grid_of(given), segmentation=given, has_scan=False)
        scan = read_image(image, voxel, series, phase, channel)
        require_overlap(given, scan)
        return Context(scan, segmentation=given)

    return _execute(loaded, read, landmarks, model, device, progress)


def _loaded(pipeline: str | Path | Pipeline, settings: Mapping[str, Any] | None, measuring: bool) -> Pipeline:
    if not isinstance(pipeline, Pipeline):
        return Pipeline.load(pipeline, settings, measuring=measuring)
    if settings:
        raise InputError("Give settings to Pipeline.load; a loaded pipeline cannot be changed.")
    return pipeline


def _in_mm(spacing: ArrayLike | None, pipeline: Pipeline) -> np.ndarray | None:
    return None if spacing is None else voxel_size(spacing) * MM_IN[pipeline.length_unit]


def _execute(
    pipeline: Pipeline,
    read: Callable[[], Context],
    landmarks: Landmarks | None,
    model: str | Path | None,
    device: str,
    progress: bool,
) -> Result:
    weights = pipeline.weights(model)
    pipeline = pipeline.sized(weights)
    check_device(device)
    placed = given_landmarks(landmarks, pipeline.config.get("landmarks"), pipeline.length_unit)

    def read_and_hash() -> tuple[Context, dict[str, Any]]:
        context = read()
        return context, _inputs(context)

    start = perf_counter()
    # Unpacking and hashing leave the interpreter free, so the components' imports run meanwhile.
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(read_and_hash)
        for component in pipeline.components():
            component.warm_up(weights)
        context, inputs = pending.result()
    reading = perf_counter() - start
    if context.has_scan and (astray := [name for name, at in placed.items() if not context.image.contains(at)]):
        raise InputError(f"The landmarks {', '.join(astray)} lie outside the image. Are they RAS, but marked LPS?")
    engine = Engine(replace(context, weights=weights, device=device, landmarks=placed, flags=[*context.image.flags]))
    # The matrices here are small, and idle BLAS threads spin on the cores that the networks need.
    with threadpool_limits(1, "blas"):
        fitted, findings = engine.run(pipeline, bar if progress else silent)
    versions = {"frame": __version__, "python": platform.python_version()}
    versions |= {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    provenance = {
        "pipeline": pipeline.name,
        "versions": versions,
        "plugins": {plugin.name: plugin.version for plugin in pipeline.plugins},
        "config": pipeline.config,
        "device": device,
        **inputs,
        **({"given_landmarks": sorted(placed)} if placed else {}),
        "weights": weights.digests,
    }
    timings = {"input": reading, **engine.timings}
    findings = replace(findings, notes=[*context.image.notes, *findings.notes])
    return Result(context.image, fitted, findings, engine.context.flags, timings, provenance, pipeline.length_unit)


def _inputs(context: Context) -> dict[str, Any]:
    image, inputs = context.image, {}
    if context.has_scan:
        inputs["input"] = {
            "sha256": image.digest,
            "size": image.shape.tolist(),
            "spacing": image.spacing.round(8).tolist(),
            "gated": image.gated,
            "cardiac_phase": image.cardiac_phase,
        }
    if context.segmentation is not None:
        inputs["segmentation"] = {"sha256": context.segmentation.digest}
    return inputs


def check_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise unknown("device", device, ("cpu", "cuda"))
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise InputError("No CUDA device is available to torch. Use --device cpu.")
