"""From labelled scans to a template, and to cases that carry its anchors."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from frame.cases import Case
from frame.correspondence.alignment import align
from frame.correspondence.deformation import correspond
from frame.correspondence.reference import reference_of
from frame.engine import Engine
from frame.errors import AnatomyError, InputError
from frame.image import Image
from frame.masks import model_of_labels
from frame.model import Model
from frame.pipeline import Pipeline
from frame.progress import Progress
from frame.stages import Context
from frame.surface import Assembly
from frame.template import Template
from frame.training.dataset import Subject
from frame.weights import Arrays, Weights

_FEWEST_CORRESPONDED = 5


def from_scratch(
    subjects: Sequence[Subject], work: Weights, spent: Callable[[], float], progress: Progress
) -> tuple[Template, list[Case]]:
    """Cases for which no time is left stay out of the shape model, and get a pose only."""
    reference = reference_of([subject.truth for subject in subjects])
    assembly = Assembly.of(reference)
    if not work.find("correspondences"):
        shapes: list[np.ndarray] = []
        with progress("correspondence", len(subjects)) as report:
            while len(shapes) < len(subjects) and (spent() < 1 or len(shapes) < _FEWEST_CORRESPONDED):
                shapes.append(assembly.gather(correspond(reference, subjects[len(shapes)].truth.model)))
                report(len(shapes), "")
        work.save("correspondences", {"vertices": np.array(shapes)}, {})
    fitted = [assembly.scatter(reference, vertices) for vertices in work.load("correspondences", _vertices)]
    template = Template.build([reference, *fitted])
    usual = template.instance(template.usual_pose)

    cases = []
    for subject, fit in zip(subjects, fitted, strict=False):
        # A solid's own surface is the more exact. A sheet's pieces must be numbered as the template's are.
        sheets = {name: fit.structures[name] for name in fit.structures if fit.surface(name).sheet}
        truth = subject.truth.model.with_structures(sheets)
        cases.append(Case(subject.image, replace(truth, landmarks={**fit.landmarks, **truth.landmarks})))
    for subject in subjects[len(fitted) :]:
        truth = subject.truth.model
        cases.append(Case(subject.image, truth, pose=align(usual, truth) @ template.usual_pose))
    return template, cases


def _vertices(arrays: Arrays, _: dict[str, Any]) -> np.ndarray:
    return arrays["vertices"]


def on_template(subject: Subject, pipeline: Pipeline, weights: Weights, device: str) -> Case:
    """For fine-tuning: the pipeline's own fit, corrected to the labels, which may reach beyond the template."""
    template, guess = Template.load(weights), None
    with suppress(AnatomyError):
        guess = Engine(Context(subject.image, weights, device)).run(replace(pipeline, quantifiers=()))[0]
    # A later phase may add a structure that learns nothing, and the pipeline's own results then hold it.
    known = template.mean.structures
    added = {name: guess.label(name) for name in guess.structures if name not in known} if guess else {}
    extensible = any(phase.initialiser for phase in pipeline.phases)
    shape = _labelled_shape(subject, template.mean, added if guess or not extensible else None)
    if guess:
        guess = replace(guess, structures={name: guess.structures[name] for name in known})
    if guess is None or _gap(guess, shape) > 0.1 * template.size_mm:
        fit = correspond(template.instance(template.usual_pose), shape)
    else:
        fit = correspond(guess, shape, placed=True)
    taught = {name: fit.structures[name] for name in fit.structures if name in shape.structures}
    return Case(subject.image, Model(taught, {**fit.landmarks, **shape.landmarks}, labels=fit.labels))


def _labelled_shape(subject: Subject, mean: Model, added: Mapping[str, int] | None) -> Model:
    """Without the structures `added` to the template's, or if those are not known, without any that it lacks."""
    model, labels = subject.truth.model, subject.truth.labels
    kept = {
        name: structure
        for name, structure in model.structures.items()
        if name in mean.structures or not (added is None or name in added or model.label(name) in added.values())
    }
    dropped = [model.label(name) for name in model.structures if name not in kept]
    model = replace(model, structures=kept) if kept else model
    if strangers := [name for name in model.structures if name not in mean.structures]:
        known = ", ".join(f"{name} ({mean.label(name)})" for name in mean.structures)
        raise InputError(
            f"{subject.name}: the pipeline's weights know {known}, but not {', '.join(strangers)}. "
            "Name or number the labels alike, or train generic_nn."
        )
    if subject.truth.meshed or labels is None:
        return model
    # A mask cannot give a sheet's surface, so its voxels go back to the solid that it is attached to.
    solids = {name: model.label(name) for name in model.structures if not mean.surface(name).sheet}
    if not solids:
        raise InputError(f"{subject.name}: the mask holds only thin sheets, which must be given as meshes.")
    table = np.arange(int(labels.array.max()) + 1, dtype=labels.array.dtype)
    table[dropped] = 0
    for name in model.structures.keys() - solids.keys():
        table[model.label(name)] = next((solids[other] for other in mean.groups((name,))[0] if other in solids), 0)
    return replace(model_of_labels(Image(table[labels.array], labels.affine), solids), landmarks=model.landmarks)


def _gap(guess: Model, shape: Model) -> float:
    gaps = [shape.surface(name).signed_distance(guess.surface(name).vertices[::10]) for name in shape.structures]
    return float(np.median(np.abs(np.concatenate(gaps))))
