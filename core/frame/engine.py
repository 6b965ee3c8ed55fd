"""The one loop: initialise, deform phase by phase, quantify. It knows no anatomy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter

import numpy as np

from frame.errors import AnatomyError, InputError, unknown
from frame.findings import Findings
from frame.image import Image
from frame.model import Model
from frame.pipeline import Iteration, Phase, Pipeline
from frame.progress import Progress, silent
from frame.stages import BoundaryDetector, Component, Context, Evidence, Initialiser, Offsets, ShapeConstraint, Target


class Engine:
    """Runs one pipeline on one image, and keeps the seconds spent in each stage."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.timings: dict[str, float] = defaultdict(float)

    def run(self, pipeline: Pipeline, progress: Progress = silent) -> tuple[Model, Findings]:
        def segment(image: Image) -> Model:
            other = Context(image, self.context.weights, self.context.device, flags=self.context.flags)
            return Engine(other).run(replace(pipeline, quantifiers=()))[0]

        self.context.segment = segment
        with progress(pipeline.name, len(pipeline.phases) + 2) as report:
            report(0, "finding the anatomy")
            model = self._initialise(pipeline.initialiser)
            for number, phase in enumerate(pipeline.phases):
                report(number + 1, f"phase {number}")
                model = self.deform(model, phase)
            report(len(pipeline.phases) + 1, "measuring")
            parts = []
            for quantifier in pipeline.quantifiers:
                with self._timed(quantifier):
                    parts.append(quantifier.quantify(model, self.context))
        # The function refers to the context, and such a cycle would keep the image in memory.
        self.context.segment = None
        findings = Findings.joined(parts)
        landmarks = {**model.landmarks, **findings.landmarks, **self.context.landmarks}
        return replace(model, landmarks={name: at for name, at in landmarks.items() if at is not None}), findings

    def _initialise(self, initialiser: Initialiser) -> Model:
        with self._timed(initialiser):
            return initialiser.initialise(self.context).through(self.context.landmarks)

    def deform(self, model: Model, phase: Phase) -> Model:
        if not phase.iterations or (phase.needs_scan and not self.context.has_scan):
            return model
        if phase.initialiser:
            self.context.model = model
            model = self._initialise(phase.initialiser)
        names = phase.structures or tuple(model.structures)
        for name in names:
            if name not in model.structures:
                raise unknown("structure", name, model.structures)
        for iteration in phase.iterations:
            if iteration == Iteration():
                break
            before, model = model, self._iterate(model, iteration, names, phase.constraint_first)
            if phase.until_mm is not None and _mean_movement(before, model, names) < phase.until_mm:
                break
        return model.through(self.context.landmarks)

    def _iterate(self, model: Model, iteration: Iteration, names: tuple[str, ...], constraint_first: bool) -> Model:
        for component in (iteration.regulariser, iteration.constraint):
            for name in names:
                kind = model.structures[name].kind
                if component and component.kinds and kind not in component.kinds:
                    raise InputError(f"The {component.stage} cannot work on '{name}', which is a {kind}.")
        if iteration.detector:
            model, evidence = self._detect(model, iteration.detector, names)
        else:
            counts = {name: len(model.boundary(name).points) for name in names}
            evidence = Evidence({name: Offsets(np.zeros(n), np.ones(n)) for name, n in counts.items()})
        if iteration.constraint and constraint_first:
            repaired = self._constrain(model.moved(_distances(evidence)), iteration.constraint, names)
            offsets = {
                name: replace(seen, distances=model.structures[name].offsets_to(repaired.structures[name]))
                for name, seen in evidence.offsets.items()
            }
            evidence = replace(evidence, offsets=offsets)
        if iteration.regulariser:
            with self._timed(iteration.regulariser):
                model = iteration.regulariser.regularise(model, evidence, self.context)
        elif iteration.detector or constraint_first:
            model = model.moved(_distances(evidence))
        if iteration.constraint and not constraint_first:
            model = self._constrain(model, iteration.constraint, names)
        return model

    def _detect(self, model: Model, detector: BoundaryDetector, names: tuple[str, ...]) -> tuple[Model, Evidence]:
        """Free landmarks go straight to where they are seen; anchored ones pull on their surface."""
        with self._timed(detector):
            offsets = {name: detector.detect(model.boundary(name), self.context) for name in names}
            targets = dict(detector.locate(model.pose, self.context))
        for name, seen in offsets.items():
            if not (np.isfinite(seen.distances).all() and np.isfinite(seen.confidence).all()):
                raise AnatomyError(f"The detector gave offsets for '{name}' that are not finite.")
        self.context.evidence.update(offsets)
        self.context.targets.update(targets)
        targets |= {name: Target(point, 1.0, placed=True) for name, point in self.context.landmarks.items()}
        free = {name: target.position for name, target in targets.items() if name not in model.anchors}
        anchored = {name: target for name, target in targets.items() if name in model.anchors}
        return replace(model, landmarks={**model.landmarks, **free}), Evidence(offsets, anchored)

    def _constrain(self, model: Model, constraint: ShapeConstraint, names: tuple[str, ...]) -> Model:
        with self._timed(constraint):
            plausible = constraint.plausible(model, self.context).structures
            moving = [name for group in model.groups(names) for name in group]
            return model.with_structures(
                {name: model.structures[name].blended(plausible[name], constraint.weight) for name in moving}
            )

    @contextmanager
    def _timed(self, component: Component) -> Iterator[None]:
        start = perf_counter()
        yield
        self.timings[component.stage] += perf_counter() - start


def _distances(evidence: Evidence) -> Mapping[str, np.ndarray]:
    """Where a detector saw nothing at all, the boundary stays."""
    return {name: seen.distances * (seen.confidence > 0) for name, seen in evidence.offsets.items()}


def _mean_movement(before: Model, after: Model, names: tuple[str, ...]) -> float:
    return max(float(np.abs(before.structures[name].offsets_to(after.structures[name])).mean()) for name in names)
