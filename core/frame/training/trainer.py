"""`frame train`: a pipeline's template and learning components, fitted within a time."""

import hashlib
import json
import math
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from frame import __version__
from frame.api import check_device
from frame.cases import NO_TEMPLATE, Case, Lesson
from frame.components.pose_search import why_not_hounsfield
from frame.errors import InputError
from frame.files.atomic import DRAFT_PREFIX, check_output_folder, output_folder, write_atomically
from frame.files.images import voxel_size
from frame.files.segmentations import Segmentation
from frame.pipeline import Pipeline
from frame.progress import Progress, bar, silent
from frame.result import write_index
from frame.stages import Component
from frame.template import Template
from frame.training import preparation
from frame.training.card import model_card
from frame.training.dataset import Reading, Subject, fingerprint, read_dataset
from frame.training.scoring import score, summarise
from frame.units import MM_IN
from frame.weights import FORMAT, Weights

_MOST_HELD_OUT = 10
_CORRESPONDENCE_SHARE = 0.08
_SECONDS_A_VALIDATION, _SECONDS_TO_FINISH = 1.3, 4.0


def train(
    pipeline: str | Path,
    dataset: str | Path,
    output: str | Path,
    *,
    minutes: float = 10,
    seed: int = 0,
    spacing: ArrayLike | None = None,
    channel: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Train `pipeline` on `dataset`, write the weights and their card to `output`, and return the card.

    Weights that the pipeline ships with, or those in the folder `model`, are fine-tuned. After an
    interruption, the same call goes on where it stopped. `spacing` and `channel` are as for `run`, for every scan.
    """
    trainer = Trainer(Pipeline.load(pipeline, settings), minutes, seed, model, device, bar if progress else silent)
    if trainer.fixed_labels and not any(component.effort for component in trainer.pipeline.components()):
        raise InputError(f"Nothing in the pipeline '{trainer.pipeline.name}' learns, so it cannot be trained.")
    check_output_folder(Path(output), overwrite)
    subjects = read_dataset(Path(dataset), trainer.label_names(), trainer.progress, trainer.reading(spacing, channel))
    order = np.random.default_rng(seed).permutation(len(subjects))
    held_out = min(round(0.1 * len(subjects)), _MOST_HELD_OUT)
    shuffled = [subjects[index] for index in order]
    return trainer.train(shuffled[held_out:], shuffled[:held_out], Path(output), overwrite)


@dataclass
class Trainer:
    """The time counts from when this is made."""

    pipeline: Pipeline
    minutes: float
    seed: int = 0
    model: str | Path | None = None
    device: str = "cpu"
    progress: Progress = silent
    _started: float = field(default_factory=monotonic)

    def __post_init__(self) -> None:
        if not 0 < self.minutes < math.inf or not 0 <= self.seed < 2**32:
            raise InputError("The minutes must be above 0, and the seed from 0 to 4294967295.")
        check_device(self.device)
        weights = self.pipeline.weights(self.model, complete=False)
        self.fixed_labels = self.pipeline.initialiser.labels
        needs = [name for learner in self._learners() for name in learner.needs]
        self.start = weights if any(map(weights.find, needs if self.fixed_labels else ["template"])) else None

    def reading(self, spacing: ArrayLike | None = None, channel: int | None = None) -> Reading:
        unit = self.pipeline.length_unit
        voxel = None if spacing is None else voxel_size(spacing) * MM_IN[unit]
        return Reading(voxel, channel, unit, fixed=bool(self.fixed_labels))

    def label_names(self) -> dict[int, str]:
        if self.fixed_labels:
            return {value: name for name, value in self.fixed_labels.items()}
        mean = Template.load(self.start).mean if self.start else None
        return {mean.label(name): name for name in mean.structures} if mean else {}

    def train(
        self, subjects: Sequence[Subject], held_out: Sequence[Subject], output: Path, overwrite: bool
    ) -> dict[str, Any]:
        if self.start and self.fixed_labels:
            for learner in self._learners():
                with suppress(InputError):  # so that the card can name what was fine-tuned
                    learner.warm_up(self.start)
        card = {
            "format": FORMAT,
            "frame": __version__,
            "pipeline": self.pipeline.name,
            "config": self.pipeline.config,
            "fine_tuned_from": dict(self.start.digests) if self.start else None,
            "seed": self.seed,
            "minutes": self.minutes,
            "data": {
                "sha256": fingerprint([*subjects, *held_out]),
                "trained_on": len(subjects),
                "held_out": len(held_out),
            },
        }
        # Only the same call on the same data finds this folder again.
        folder = output / f"{DRAFT_PREFIX}training-{hashlib.sha256(json.dumps(card).encode()).hexdigest()[:16]}"
        work = Weights([folder])
        template, cases = self._prepare(subjects, work)
        if template:
            template.save(work)
        hounsfield = bool(template) and not any(why_not_hounsfield(subject.image) for subject in subjects)
        for learner, seconds in zip(self._learners(), self._plan(folder, len(held_out)), strict=True):
            if not all(work.find(name) for name in learner.needs):
                learner.fit(
                    Lesson(
                        cases, template or NO_TEMPLATE, work, hounsfield, seconds=seconds, start=self.start,
                        seed=self.seed, device=self.device, progress=self.progress,
                    )
                )  # fmt: skip

        truths = [self.truth_of(subject) for subject in held_out]
        rows = score(self.pipeline, folder, held_out, truths, self.device, self.progress)
        card |= {
            "structures": {name: template.mean.label(name) for name in template.mean.structures}
            if template
            else dict(self.fixed_labels or {}),
            "landmarks": sorted({name for case in cases for name in case.known_landmarks() if name[0] != "_"}),
            "intensity": "hounsfield" if hounsfield else "relative",
            "template_size_mm": round(template.size_mm, 2) if template else None,
            "validation": summarise(rows),
        }
        with output_folder(output, "card.json", overwrite) as draft:
            for name in {
                *(["template"] if template else []),
                *(name for learner in self._learners() for name in learner.needs),
            }:
                shutil.copy(work.require(name), draft)
            (draft / "MODEL_CARD.md").write_text(model_card(card), "utf-8")
            write_index(draft, "card.json", card)
        for leftover in output.glob(f"{DRAFT_PREFIX}training-*"):
            shutil.rmtree(leftover)
        return card

    def truth_of(self, subject: Subject) -> Segmentation:
        """In fine-tuning, a label is judged only as far as the template reaches."""
        if self.start is None or self.fixed_labels or subject.truth.meshed:
            return subject.truth
        truth = preparation.on_template(subject, self.pipeline.sized(self.start), self.start, self.device).truth
        assert truth is not None
        return Segmentation(replace(truth, landmarks=subject.truth.model.landmarks))

    def _prepare(self, subjects: Sequence[Subject], work: Weights) -> tuple[Template | None, list[Case]]:
        if self.fixed_labels:
            return None, [
                Case(one.image, one.truth.model, labels=one.truth.labels, slices=one.truth.slices, name=one.name)
                for one in subjects
            ]
        if self.start is None:
            began = monotonic()
            allowed = _CORRESPONDENCE_SHARE * 60 * self.minutes
            return preparation.from_scratch(subjects, work, lambda: (monotonic() - began) / allowed, self.progress)
        cases, pipeline = [], self.pipeline.sized(self.start)
        with self.progress("fitting the template to the labels", len(subjects)) as report:
            for subject in subjects:
                cases.append(preparation.on_template(subject, pipeline, self.start, self.device))
                report(len(cases), "")
        return Template.load(self.start), cases

    def _learners(self) -> list[Component]:
        """A component that several phases use is trained once, with the parameters of its first use."""
        first: dict[type, Component] = {}
        for component in self.pipeline.components():
            if component.effort:
                first.setdefault(type(component), component)
        return list(first.values())

    def _plan(self, folder: Path, held_out: int) -> list[float]:
        """Seconds for each learner. The plan is kept, so that a resumed run finishes the same schedule."""
        path = folder / "plan.json"
        if not path.exists():
            validating = _SECONDS_TO_FINISH + _SECONDS_A_VALIDATION * held_out * (2 if self.start else 1)
            left = max(60 * self.minutes - (monotonic() - self._started) - validating, 6 * self.minutes)
            efforts = [learner.effort for learner in self._learners()]
            write_atomically(path, json.dumps([left * effort / sum(efforts) for effort in efforts]).encode())
        return json.loads(path.read_bytes())
