"""Running the checks on a component or on all of a plugin."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from frame.errors import InputError, unknown
from frame.hooks import Entry
from frame.phantoms import Phantom, phantom
from frame.pipeline import Pipeline, component
from frame.registry import Plugin, registry
from frame.stages import STAGES, Component
from frame.testing.checks import CHECKS
from frame.testing.trials import Trial, in_pipelines, on_a_ball
from frame.testing.values import first_difference
from frame.weights import Weights


@dataclass(frozen=True)
class Outcome:
    """Of one check on one `subject`, such as "detector edge". `fault` is None if it passed."""

    subject: str
    check: str
    fault: str | None

    def __str__(self) -> str:
        return f"{self.subject}, {self.check}: {self.fault or 'passed'}"


def check(name: str, *, model: str | Path | None = None, checks: Iterable[str] = CHECKS) -> Iterator[Outcome]:
    """The outcomes for the plugin or the one component called `name`, as they come.

    A component is called as a pipeline first calls it on its demo, and if no such pipeline uses it, on a ball.
    `model` is a folder of weights to use before the shipped ones.
    """
    plugin, entries, whole = _subjects(name)
    folder, checks = None if model is None else Path(model), list(checks)
    for pipeline in plugin.pipelines if whole else ():
        yield _attempt(f"pipeline {pipeline}", "loads", partial(_pipeline_fault, pipeline))
    wanted: dict[type, str] = {}
    for entry in entries:
        subject = f"{entry.kind} {entry.name}"
        yield (loads := _attempt(subject, "loads", partial(_entry_fault, entry)))
        if not loads.fault and entry.kind in STAGES:
            wanted[registry().load(entry.kind, entry.name)[0]] = subject
        elif not loads.fault and entry.kind == "phantom":
            yield _attempt(subject, "repeatable", partial(_phantom_fault, entry.name))
    subjects = dict(wanted)
    for trial in in_pipelines(wanted, plugin.name, folder):
        yield from _outcomes(subjects[type(trial.component)], lambda trial=trial: trial, checks)  # type: ignore[misc]
    for subject in wanted.values():
        weights = Weights([own for own in (folder, plugin.weights) if own])
        yield from _outcomes(subject, partial(_with_defaults, subject, weights), checks)


def check_component(one: Component, weights: Weights | None = None) -> list[Outcome]:
    """The outcomes on a ball, for a component that need not be registered."""
    subject = f"{one.stage} {type(one).__name__}"
    return list(_outcomes(subject, partial(on_a_ball, one, weights or Weights([])), list(CHECKS)))


def assert_contracts(name: str, *, model: str | Path | None = None) -> None:
    """Raises an AssertionError that lists every check that the plugin or component `name` fails."""
    if faults := [str(outcome) for outcome in check(name, model=model) if outcome.fault]:
        raise AssertionError("\n".join(faults))


@contextmanager
def registered(module: object, name: str) -> Iterator[None]:
    """Makes a module with `hookimpl` functions a plugin for a while, so that a test need not install it."""
    registry().add(name, module)
    try:
        yield
    finally:
        registry().remove(name)


def _subjects(name: str) -> tuple[Plugin, list[Entry], bool]:
    installed = registry()
    for spelling in (name, Path(name).name.lower().replace("-", "_")):
        if spelling in installed.plugins:
            return installed.plugins[spelling], list(installed.plugins[spelling].entries), True
        if spelling in installed.refused:
            raise InputError(installed.refused[spelling])
    for plugin in installed.plugins.values():
        if entries := [entry for entry in plugin.entries if entry.name == name]:
            return plugin, entries, False
    raise InputError(f"{unknown('plugin', name, installed.plugins)} A plugin must be installed first, with pip.")


def _outcomes(subject: str, make: Callable[[], Trial], checks: list[str]) -> Iterator[Outcome]:
    trials = []

    def run() -> None:
        trials.append(make())
        _ = trials[0].output

    yield (runs := _attempt(subject, "runs", run))
    for name in () if runs.fault else checks:
        yield _attempt(subject, name, partial(CHECKS[name], trials[0]))


def _attempt(subject: str, name: str, find_fault: Callable[[], str | None]) -> Outcome:
    try:
        return Outcome(subject, name, find_fault())
    except Exception as error:
        return Outcome(subject, name, f"{type(error).__name__}: {error}")


def _with_defaults(subject: str, weights: Weights) -> Trial:
    return on_a_ball(component(*subject.split(" ", 1)), weights)


def _pipeline_fault(name: str) -> None:
    for measuring in (False, True):
        Pipeline.load(name, measuring=measuring)


def _entry_fault(entry: Entry) -> str | None:
    target = registry().load(entry.kind, entry.name)[0]
    if entry.kind not in STAGES:
        return None if callable(target) else "it is not a function"
    if not (isinstance(target, type) and issubclass(target, STAGES[entry.kind])):
        return f"it is not a frame.{STAGES[entry.kind].__name__}"
    bare = [name for name, field in target.model_fields.items() if not field.description]
    return f"the parameter {bare[0]} has no description, which `frame show` needs" if bare else None


def _phantom_fault(name: str) -> str | None:
    one = phantom(name)
    if not isinstance(one, Phantom) or not np.isfinite(one.image.array).all():
        return "it does not give a frame.Phantom with a finite image"
    changed = first_difference(one, phantom(name))
    return changed and f"the same seed gives another {changed}"
