"""A pipeline: its components built from their configuration, and checked before any image is read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frame.config import overrides, source
from frame.config.schema import MeasureTable, PhaseTable, PipelineFile, Schedule, validate
from frame.errors import InputError, unknown
from frame.registry import Plugin, registry
from frame.stages import BoundaryDetector, Component, Initialiser, Quantifier, Regulariser, ShapeConstraint
from frame.template import Template
from frame.units import LengthUnit
from frame.weights import Weights

_PERCENTAGE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*%\s*")


@dataclass(frozen=True)
class Iteration:
    """The components of one pass through the loop, with that pass's values of any scheduled parameter."""

    detector: BoundaryDetector | None = None
    regulariser: Regulariser | None = None
    constraint: ShapeConstraint | None = None


@dataclass(frozen=True)
class Phase:
    iterations: tuple[Iteration, ...]
    until_mm: float | None = None
    structures: tuple[str, ...] | None = None
    constraint_first: bool = False
    needs_scan: bool = False
    initialiser: Initialiser | None = None


@dataclass(frozen=True)
class Pipeline:
    """`config` is the pipeline file's content with every default filled in."""

    name: str
    initialiser: Initialiser
    phases: tuple[Phase, ...]
    quantifiers: tuple[Quantifier, ...]
    config: dict[str, Any]
    plugins: tuple[Plugin, ...]
    relative: PipelineFile | None = None
    """The file, if it gives lengths as shares of a template, which `sized` turns into millimetres."""

    @classmethod
    def load(
        cls, pipeline: str | Path, settings: Mapping[str, Any] | None = None, *, measuring: bool = False
    ) -> "Pipeline":
        """From a shipped pipeline's name or a TOML file, with `settings` as {dotted key: value}.

        If `measuring`, the initialiser and phases are those of its `measure` table, and `settings` change those.
        """
        path, plugin = source.locate(pipeline)
        content = source.read(path)
        measure = validate(MeasureTable, validate(PipelineFile, content, "").measure or {}, "measure")
        content = {key: value for key, value in content.items() if key != "measure"}
        content |= measure.model_dump() if measuring else {}
        file = validate(PipelineFile, overrides.apply(content, settings or {}), "")
        return _Builder([plugin] if plugin else []).pipeline(path.stem, file)

    @property
    def length_unit(self) -> LengthUnit:
        return self.config["length_unit"]

    def sized(self, weights: Weights) -> "Pipeline":
        if self.relative is None:
            return self
        return _Builder(self.plugins, Template.load(weights).size_mm).pipeline(self.name, self.relative)

    def components(self) -> Iterator[Component]:
        yield self.initialiser
        for phase in self.phases:
            for first in phase.iterations[:1]:
                stages = (phase.initialiser, first.detector, first.regulariser, first.constraint)
                yield from (stage for stage in stages if stage is not None)
        yield from self.quantifiers

    def weights(self, model: str | Path | None = None, *, complete: bool = True) -> Weights:
        """Those in the folder `model`, else the plugins'. If `complete`, fails where a component's are in neither."""
        if model is not None and not any(Path(model).glob("*.safetensors")):
            raise InputError(f"--model must be a folder of .safetensors weights, and {model} is not.")
        own = [] if model is None else [Path(model)]
        weights = Weights([*own, *(plugin.weights for plugin in self.plugins if plugin.weights)])
        for component in self.components() if complete else ():
            for name in component.needs:
                weights.require(name)
        return weights


class _Builder:
    def __init__(self, plugins: Iterable[Plugin], size_mm: float | None = None) -> None:
        # A user's file belongs to no plugin, so it takes the weights of those whose parts it uses.
        self.plugins = {plugin.name: plugin for plugin in plugins}
        self.size_mm, self.relative = size_mm, False
        self.kinds: tuple[str, ...] | None = None

    def pipeline(self, name: str, file: PipelineFile) -> Pipeline:
        config = file.model_dump(exclude_none=True)
        initialiser: Initialiser
        (initialiser,), config["initialiser"] = self._component(Initialiser, file.initialiser, "initialiser")
        self.kinds = initialiser.kinds
        phases, quantifiers = [], []
        for number, table in enumerate(file.phases):
            phase, config["phases"][number] = self._phase(table, f"phases.{number}")
            phases.append(phase)
        for number, table in enumerate(file.quantifiers):
            built, config["quantifiers"][number] = self._component(Quantifier, table, f"quantifiers.{number}")
            quantifiers += built
        if file.demo is not None:
            phantoms = registry().entries("phantom")
            if file.demo not in phantoms:
                raise InputError(f"demo: {unknown('phantom', file.demo, phantoms)}")
            self.plugins.setdefault(phantoms[file.demo][1].name, phantoms[file.demo][1])
        plugins, relative = tuple(self.plugins.values()), file if self.relative else None
        return Pipeline(name, initialiser, tuple(phases), tuple(quantifiers), config, plugins, relative)

    def _in_mm(self, value: Any) -> Any:
        """Until the template's size is known, any size serves to check the rest."""
        if isinstance(value, dict):
            return {key: self._in_mm(own) if isinstance(own, str) else own for key, own in value.items()}
        if not (isinstance(value, str) and (share := _PERCENTAGE.fullmatch(value))):
            return value
        self.relative |= self.size_mm is None
        return round(float(share[1]) / 100 * (self.size_mm or 100), 6)

    def _phase(self, table: dict[str, Any], where: str) -> tuple[Phase, dict[str, Any]]:
        phase = validate(PhaseTable, table, where)
        config, stages = phase.model_dump(exclude_none=True), {}
        initialiser = None
        if phase.initialiser is not None:
            before, self.kinds = self.kinds, None
            (initialiser,), config["initialiser"] = self._component(
                Initialiser, phase.initialiser, f"{where}.initialiser"
            )
            self.kinds = before and initialiser.kinds and (*before, *initialiser.kinds)
        for contract in (BoundaryDetector, Regulariser, ShapeConstraint):
            if (own := getattr(phase, contract.stage)) is not None:
                key = f"{where}.{contract.stage}"
                stages[contract.stage], config[contract.stage] = self._component(contract, own, key, phase.iterations)
        iterations = [Iteration(**{stage: each[i] for stage, each in stages.items()}) for i in range(phase.iterations)]
        structures = tuple(phase.structures) if phase.structures else None
        built = Phase(
            tuple(iterations), phase.until_mm, structures, phase.constraint_first, phase.needs_scan, initialiser
        )
        return built, config

    def _component(
        self, contract: type[Component], table: dict[str, Any], where: str, iterations: int = 1
    ) -> tuple[list[Any], dict[str, Any]]:
        """One instance for each iteration, and the table with defaults filled in."""
        parameters = {key: self._in_mm(value) if key.endswith("_mm") else value for key, value in table.items()}
        name = parameters.pop("use", None)
        if not isinstance(name, str):
            choices = ", ".join(sorted(registry().entries(contract.stage)))
            raise InputError(f'{where}: Name the {contract.stage} with use = "NAME". Choose from: {choices}.')
        try:
            kind, plugin = registry().load(contract.stage, name)
        except InputError as error:
            raise InputError(f"{where}.use: {error}") from error
        if not (isinstance(kind, type) and issubclass(kind, contract)):
            raise InputError(f"{where}: '{name}' of the plugin '{plugin.name}' is not a frame.{contract.__name__}.")
        if self.kinds and kind.kinds and not set(self.kinds) & set(kind.kinds):
            raise InputError(
                f"{where}: '{name}' works on a {' or '.join(kind.kinds)}, "
                f"but the initialiser makes a {' or '.join(dict.fromkeys(self.kinds))}."
            )
        self.plugins.setdefault(plugin.name, plugin)
        schedules = {
            key: validate(Schedule, value, f"{where}.{key}")
            for key, value in parameters.items()
            if isinstance(value, dict) and key in kind.model_fields and kind.model_fields[key].annotation is float
        }
        instances = [
            validate(kind, parameters | {key: schedule.at(i) for key, schedule in schedules.items()}, where)
            for i in range(max(iterations, 1))
        ]
        scheduled = {key: schedule.model_dump(exclude_none=True) for key, schedule in schedules.items()}
        resolved = {"use": name, **instances[0].model_dump(mode="json", exclude_none=True), **scheduled}
        return instances, resolved | table if self.relative else resolved


def component(stage: str, name: str, **parameters: Any) -> Component:
    """One installed component by itself, such as component("detector", "edge", search_mm=3)."""
    return validate(registry().load(stage, name)[0], parameters, name)
