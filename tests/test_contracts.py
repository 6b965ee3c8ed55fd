"""Each check catches a component that was broken on purpose, and blames it for nothing else."""

import numpy as np
import pytest
from pydantic import Field, field_serializer

import frame
from frame import testing


class Sound(frame.BoundaryDetector):
    """Finds the ball's boundary, where the image is half as bright."""

    level: float = Field(50.0, description="The boundary's intensity.")

    def detect(self, boundary, context):
        steps = np.linspace(-4, 4, 81)
        profiles = context.image.sample(boundary.points[:, None] + steps[:, None] * boundary.normals[:, None])
        distances = self.spoil(steps[np.abs(profiles - self.level).argmin(axis=1)], boundary, context)
        return frame.Offsets(distances, np.ones(len(distances)))

    def spoil(self, distances, boundary, context):
        return distances


class Endless(Sound):
    def spoil(self, distances, boundary, context):
        return np.r_[np.nan, distances[1:]]


class Scribbling(Sound):
    def spoil(self, distances, boundary, context):
        context.image.array[0, 0, 0] = -1
        return distances


class Nudging(Sound):
    def spoil(self, distances, boundary, context):
        boundary.points[0] += 1e-3
        return distances


class Unseeded(Sound):
    def spoil(self, distances, boundary, context):
        return distances + np.random.default_rng().normal(0, 1e-3, len(distances))


class TrustsTheAxes(Sound):
    def spoil(self, distances, boundary, context):
        return distances * np.sign(context.image.affine[0, 0])


class CountsVoxels(Sound):
    def spoil(self, distances, boundary, context):
        return distances / context.image.spacing.min()


class Forgetful(Sound):
    @field_serializer("level")
    def _coarsely(self, level):
        return level + 1


class Learner(Sound):
    needs = ("level",)
    effort = 1.0

    def fit(self, lesson):
        lesson.weights.save("level", {"level": self.random(lesson).normal(size=1)}, {})

    def random(self, lesson):
        return np.random.default_rng(lesson.seed)


class UnseededLearner(Learner):
    def random(self, lesson):
        return np.random.default_rng()


class SavesNothing(Learner):
    def fit(self, lesson):
        pass


class VoxelVolume(frame.Quantifier):
    def quantify(self, model, context):
        return frame.Findings({"volume": frame.Measurement(int((context.image.array > 50).sum()), "mm3")})


class Unsavable(frame.Quantifier):
    def quantify(self, model, context):
        return frame.Findings(tables={"no/such/folder": [{"a": 1}]})


class FirstVoxel(frame.Initialiser):
    def initialise(self, context):
        ball = frame.given_surface(context)
        return frame.Model({"ball": ball.with_vertices(ball.vertices + context.image.position([0, 0, 0]))})


class Crashing(frame.Regulariser):
    def regularise(self, model, evidence, context):
        raise KeyError


BROKEN = {
    Sound: set(),
    Learner: set(),
    Endless: {"finite_output"},
    Scribbling: {"inputs_unchanged"},
    Nudging: {"inputs_unchanged"},
    Unseeded: {"repeatable"},
    TrustsTheAxes: {"any_orientation"},
    FirstVoxel: {"any_orientation"},
    CountsVoxels: {"any_voxel_size"},
    VoxelVolume: {"any_voxel_size"},
    Forgetful: {"parameters_saved"},
    Unsavable: {"results_saved"},
    UnseededLearner: {"weights_saved"},
    SavesNothing: {"weights_saved"},
    Crashing: {"runs"},
}


@pytest.mark.parametrize("kind", BROKEN, ids=lambda kind: kind.__name__)
def test_a_fault_is_caught_by_its_own_check(kind):
    assert {outcome.check for outcome in testing.check_component(kind()) if outcome.fault} == BROKEN[kind]


def test_every_check_is_shown_to_catch_something():
    assert set(testing.CHECKS) <= set().union(*BROKEN.values())


@pytest.mark.parametrize("stage_and_name", ["detector edge", "initialiser given", "regulariser bspline",
    "regulariser taubin", "quantifier volumes"])  # fmt: skip
def test_core_components_that_learn_nothing_pass_on_a_ball(stage_and_name):
    outcomes = testing.check_component(frame.component(*stage_and_name.split()))
    assert [str(outcome) for outcome in outcomes if outcome.fault] == []
    assert len(outcomes) > len(testing.CHECKS)
