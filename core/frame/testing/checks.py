"""The checks, one property each. A check returns what is wrong, or None."""

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from frame.cases import Lesson
from frame.errors import AnatomyError
from frame.findings import Findings
from frame.geometry import affine
from frame.image import Image
from frame.model import Model
from frame.result import Result
from frame.stages import Offsets
from frame.template import Template
from frame.testing.trials import Trial
from frame.testing.values import disagreement, first_difference, leaves
from frame.weights import Weights

_OUTPUTS = {"detector": Offsets, "quantifier": Findings}


def finite_output(trial: Trial) -> str | None:
    """The output is of the stage's type, and its numbers are finite."""
    output, expected = trial.output, _OUTPUTS.get(trial.component.stage, Model)
    if not isinstance(output, expected):
        return f"it returns a {type(output).__name__}, not a frame.{expected.__name__}"
    if isinstance(output, Offsets):
        if not np.shape(output.distances) == np.shape(output.confidence) == (len(trial.arguments[0].points),):
            return "it does not give one distance and one confidence for each boundary point"
        if (output.confidence < 0).any() or (output.confidence > 1 + 1e-6).any():
            return "a confidence lies outside 0 to 1"
    # A plot may use NaN for a gap, and so may the arrays of a mesh.
    for path, value in leaves(replace(output, figures=(), meshes={}) if isinstance(output, Findings) else output):
        if np.asarray(value).dtype.kind == "f" and not np.isfinite(value).all():
            return f"{path} is not finite"
    return None


def inputs_unchanged(trial: Trial) -> str | None:
    """The image, the model and the evidence are as they were. Only the context's cache and flags may change."""

    def watched(inputs: tuple[Any, ...]) -> dict[str, Any]:
        *arguments, context = inputs
        given = {name: getattr(context, name) for name in ("image", "segmentation", "model", "landmarks")}
        return given | {type(one).__name__: one for one in arguments}

    changed = first_difference(watched((*trial.arguments, trial.context)), watched(trial.first[0]))
    return changed and f"it changes {changed}"


def repeatable(trial: Trial) -> str | None:
    """The same inputs give exactly the same output."""
    changed = first_difference(trial.output, trial.call(trial.inputs()))
    return changed and f"a second call gives another {changed}; seed any random numbers"


def any_orientation(trial: Trial) -> str | None:
    """The same scan, stored with its axes in another order and flipped, gives the same output."""

    def stored_otherwise(image: Image) -> Image:
        array = np.ascontiguousarray(image.array.T.transpose(1, 2, 0)[::-1].T)
        flip = affine(np.array([-1, 1, 1]), (array.shape[2] - 1, 0, 0))
        return replace(image, array=array, affine=image.affine[:, [1, 2, 0, 3]] @ flip)

    return _compared(trial, stored_otherwise, stored_otherwise, voxels=0.1, share=0.01)


def any_voxel_size(trial: Trial) -> str | None:
    """The same scan, interpolated to twice as many voxels along two axes, gives nearly the same output."""

    def finer(image: Image) -> Image:
        array = image.array.astype(np.float32)
        for axis in (0, 2):
            array = array.repeat(2, axis)
            along = np.moveaxis(array, axis, 0)
            along[1:-1:2] = (along[1:-1:2] + along[2::2]) / 2
        matrix = image.affine @ affine(np.array([0.5, 1, 0.5]))
        return replace(image, array=array[:-1, :, :-1].copy(), affine=matrix, slice_thickness=image.coarsest_mm)

    def finer_mask(mask: Image) -> Image:
        halves = affine(np.array([0.5, 1, 0.5]), (-0.25, 0, -0.25))
        return Image(mask.array.repeat(2, 0).repeat(2, 2), mask.affine @ halves)

    return _compared(trial, finer, finer_mask, voxels=1.0, share=0.15)


def _compared(
    trial: Trial, scan: Callable[[Image], Image], mask: Callable[[Image], Image], voxels: float, share: float
) -> str | None:
    image, given = trial.context.image, trial.context.segmentation
    inputs = trial.inputs(image=scan(image), segmentation=mask(given) if isinstance(given, Image) else given)
    return disagreement(trial.output, trial.call(inputs), float(image.spacing.max()), voxels, share)


def parameters_saved(trial: Trial) -> str | None:
    """The parameters that a result records give the same component again."""
    component = trial.component
    again = type(component).model_validate(json.loads(json.dumps(component.model_dump(mode="json"))))
    changed = [name for name, value in component if first_difference(value, getattr(again, name))]
    return f"{changed[0]} is another after saving and loading" if changed else None


def results_saved(trial: Trial) -> str | None:
    """A quantifier's findings can be saved with their report, and the measurements read back."""
    if not isinstance(trial.output, Findings) or trial.model is None:
        return None
    result = Result(
        trial.context.image,
        trial.model,
        trial.output,
        [],
        {},
        {"pipeline": trial.source, "versions": {}, "weights": {}},
    )
    with tempfile.TemporaryDirectory() as scratch:
        result.save(scratch)
        saved = json.loads(Path(scratch, "result.json").read_bytes())["measurements"]
    for name, one in trial.output.measurements.items():
        if one.value is not None and not np.isclose(saved[name]["value"], one.value, rtol=1e-5, atol=0):
            return f"{name} is another after saving and loading"
    return None


def weights_saved(trial: Trial) -> str | None:
    """The shortest training saves what `needs` names, the same for the same seed, in a form that it can load."""
    component, shipped = trial.component, trial.context.weights
    if not component.effort:
        return None
    template: Any = Template.load(shipped) if shipped.find("template") else None
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("first", "second")]
        for folder in folders:
            hounsfield = bool(trial.case.image.thumbnail.min() < -500)
            component.fit(Lesson([trial.case], template, Weights([folder]), hounsfield, steps=1, seconds=1e-9, seed=3))
        for name in sorted(set(component.needs) - {"template"}):
            first, second = (folder / f"{name}.safetensors" for folder in folders)
            if not first.exists():
                return f"fit does not save '{name}'"
            if first.read_bytes() != second.read_bytes():
                return f"the same seed gives other weights in '{name}'"
        # So little training may well not find the anatomy.
        with suppress(AnatomyError):
            trial.call(trial.inputs(weights=Weights([folders[0], *shipped.folders])))
    return None


CHECKS: dict[str, Callable[[Trial], str | None]] = {
    check.__name__: check
    for check in (
        finite_output, inputs_unchanged, repeatable, any_orientation, any_voxel_size, parameters_saved, results_saved,
        weights_saved,
    )
}  # fmt: skip
