"""One call of a component, with real inputs, that can be made again with another image or other weights."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from frame.cases import Case
from frame.engine import Engine
from frame.errors import FrameError
from frame.geometry import centred_grid, transform
from frame.image import Image
from frame.labels import label_image
from frame.level_set import LevelSet
from frame.masks import model_of_labels
from frame.model import Model
from frame.phantoms import phantom
from frame.pipeline import Iteration, Pipeline
from frame.registry import registry
from frame.stages import Component, Context, Evidence, Offsets
from frame.weights import Weights

METHODS = {
    "initialiser": "initialise",
    "detector": "detect",
    "regulariser": "regularise",
    "constraint": "plausible",
    "quantifier": "quantify",
}


@dataclass(frozen=True, eq=False)
class Trial:
    """`arguments` come before the context in the stage's method. `case` is the phantom, and `model` the one so far."""

    component: Component
    arguments: tuple[Any, ...]
    context: Context
    case: Case
    model: Model | None
    source: str

    def inputs(self, **changes: Any) -> tuple[Any, ...]:
        """Copies, with an empty cache, so that no call can affect another."""
        context = replace(self.context, cache={}, flags=[], **changes)
        shared = {id(context.weights): context.weights}
        return deepcopy((*self.arguments, context), shared)

    def call(self, inputs: tuple[Any, ...]) -> Any:
        return getattr(self.component, METHODS[self.component.stage])(*inputs)

    @cached_property
    def first(self) -> tuple[tuple[Any, ...], Any]:
        """The inputs as one call left them, and its output."""
        inputs = self.inputs()
        return inputs, self.call(inputs)

    @property
    def output(self) -> Any:
        return self.first[1]


def on_a_ball(component: Component, weights: Weights) -> Trial:
    """For a component that no pipeline with a demo uses: a bright ball, and a model that is a little too small."""
    grid = centred_grid(1.0, (44, 40, 36))
    radii = np.linalg.norm(transform(grid, np.indices((44, 40, 36)).T) - (2, -1, 1), axis=-1)
    image = Image((100 / (1 + np.exp(2 * (radii - 12)))).astype(np.float32), grid)
    mask, smaller = (Image((radii < radius).astype(np.uint8), grid) for radius in (12, 10))
    truth, model = (model_of_labels(one, {"ball": 1}) for one in (mask, smaller))
    if component.kinds and "surface" not in component.kinds and "level_set" in component.kinds:
        model = Model({"ball": LevelSet.of(Image((radii - 10).astype(np.float32), grid))})
    boundary = model.boundary("ball")
    evidence = Evidence({"ball": Offsets(np.ones(len(boundary.points)), np.ones(len(boundary.points)))})
    arguments = {"initialiser": (), "detector": (boundary,), "regulariser": (model, evidence)}
    context = Context(image, weights, segmentation=mask)
    return Trial(component, arguments.get(component.stage, (model,)), context, Case(image, truth), model, "a ball")


def in_pipelines(wanted: dict[type, str], home: str, model: Path | None) -> Iterator[Trial]:
    """Each of the `wanted` classes as a shipped pipeline first calls it on its demo; those found leave `wanted`.

    The pipelines of the plugin `home` go first, and `frame measure` on the demo's truth comes last.
    """
    shipped, cases = registry().pipelines, dict[str, Case]()
    for measuring in (False, True):
        for name in sorted(shipped, key=lambda name: shipped[name][1].name != home):
            try:
                pipeline = Pipeline.load(name, measuring=measuring)
                weights = pipeline.weights(model)
                pipeline = pipeline.sized(weights)
            except FrameError:
                continue
            demo, used = pipeline.config.get("demo"), {type(one) for one in pipeline.components()} & set(wanted)
            if demo and used:
                case = cases[demo] = cases.get(demo) or phantom(demo)
                for trial in _recorded(pipeline, weights, case, measuring, used):
                    del wanted[type(trial.component)]
                    yield trial


class _Enough(Exception):
    """Every call that was wanted has been seen."""


class _Spy:
    """Stands in for a component, and tells `seen` of each call before passing it on."""

    def __init__(self, component: Component, seen: Callable[[Component, tuple[Any, ...]], None]) -> None:
        self._component, self._seen = component, seen

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._component, name)
        if name != METHODS[self._component.stage]:
            return own

        def watched(*inputs: Any) -> Any:
            self._seen(self._component, inputs)
            return own(*inputs)

        return watched


def _recorded(pipeline: Pipeline, weights: Weights, case: Case, measuring: bool, wanted: set[type]) -> list[Trial]:
    trials: dict[type, Trial] = {}
    source = f"{pipeline.name}{' with frame measure' * measuring}"

    def seen(component: Component, inputs: tuple[Any, ...]) -> None:
        *arguments, live = inputs
        if type(component) in wanted and type(component) not in trials:
            context = replace(live, evidence=dict(live.evidence), targets=dict(live.targets), cache={})
            model = next((one for one in arguments if isinstance(one, Model)), live.model)
            trials[type(component)] = Trial(component, deepcopy(tuple(arguments)), context, case, model, source)
        if len(trials) == len(wanted):
            raise _Enough

    def spied(component: Component | None) -> Any:
        return component and _Spy(component, seen)

    phases = [
        replace(
            phase,
            initialiser=spied(phase.initialiser),
            iterations=tuple(
                Iteration(spied(one.detector), spied(one.regulariser), spied(one.constraint))
                for one in phase.iterations
            ),
        )
        for phase in pipeline.phases
    ]
    quantifiers = tuple(map(spied, pipeline.quantifiers))
    watched = replace(pipeline, initialiser=spied(pipeline.initialiser), phases=tuple(phases), quantifiers=quantifiers)
    context = Context(case.image, weights)
    if measuring and case.truth:
        labels = label_image(case.truth, case.image)
        first = case.truth.label(next(iter(case.truth.structures)))
        context.segmentation = Image((labels.array == first).view(np.uint8), labels.affine)
    try:
        Engine(context).run(watched)
    except _Enough:
        pass
    except Exception as error:
        # The component that failed is among the trials, where its own checks will say so.
        if not trials:
            raise FrameError(f"The pipeline '{pipeline.name}' fails on its demo: {error}") from error
    return list(trials.values())
