import numpy as np
import pytest

import frame
from toy_plugin import BALLS, balls

pytestmark = pytest.mark.usefixtures("toy")
SMALL, LARGE = BALLS["small"][1], BALLS["large"][1]


def run(phases=None, **initialiser):
    settings = {f"initialiser.{key}": value for key, value in initialiser.items()}
    return frame.run("toy", balls(0).image, settings=settings | ({} if phases is None else {"phases": phases}))


def radius(result, name):
    return np.linalg.norm(result.model.surface(name).vertices - BALLS[name][0] - 0.5, axis=1)


def test_two_surfaces_find_their_own_edges():
    result = run()
    assert result.measurements["small"].value == pytest.approx(SMALL, abs=0.15)
    assert result.measurements["large"].value == pytest.approx(LARGE, abs=0.15)
    assert set(result.timings) == {"input", "initialiser", "detector", "regulariser", "quantifier"}


def test_one_detector_drives_a_surface_and_a_level_set():
    edge = {"use": "edge", "search_mm": {"start": 4, "decay": 0.5}}
    result = run(
        [
            {"iterations": 3, "structures": ["small"], "detector": edge, "regulariser": {"use": "bspline"}},
            {
                "iterations": 3,
                "until_mm": 0.01,
                "structures": ["large"],
                "detector": edge,
                "regulariser": {"use": "flow"},
            },
        ],
        large_as="level_set",
    )
    assert result.model.structures["large"].kind == "level_set"
    for label, (name, (_, true_radius)) in enumerate(BALLS.items(), start=1):
        assert result.measurements[name].value == pytest.approx(true_radius, abs=0.2)
        assert (result.labels.array == label).sum() == pytest.approx(4 / 3 * np.pi * true_radius**3, rel=0.07)


def test_a_regulariser_refuses_the_other_kind_of_structure():
    with pytest.raises(frame.InputError, match="'large', which is a level_set"):
        run(large_as="level_set")


def test_a_phase_moves_only_its_structures():
    result = run(
        [{"structures": ["large"], "detector": {"use": "push"}, "constraint": {"use": "round", "radius_mm": 9.0}}]
    )
    assert radius(result, "small") == pytest.approx(SMALL - 2)
    assert radius(result, "large") == pytest.approx(9)


def test_an_unknown_structure_gets_a_suggestion():
    with pytest.raises(frame.InputError, match="Did you mean 'large'"):
        run([{"structures": ["larg"]}])


def test_a_schedule_decays_to_its_floor():
    push = {"use": "push", "by_mm": {"start": 1, "decay": 0.5, "floor": 0.2}}
    result = run([{"iterations": 4, "detector": push}])
    assert radius(result, "small") == pytest.approx(SMALL - 2 + 1 + 0.5 + 0.25 + 0.2, abs=0.01)


def test_a_phase_stops_once_it_moves_less_than_until_mm():
    push = {"use": "push", "by_mm": {"start": 1, "decay": 0.5}}
    result = run([{"iterations": 20, "until_mm": 0.3, "detector": push}])
    assert radius(result, "small") == pytest.approx(SMALL - 2 + 1.75, abs=0.01)


def test_a_constraints_weight_takes_a_schedule():
    constraint = {"use": "round", "radius_mm": SMALL + 2, "weight": {"start": 0.5, "decay": 0.5}}
    result = run([{"iterations": 2, "constraint": constraint}])
    assert radius(result, "small") == pytest.approx(SMALL + 2 - 4 * 0.5 * 0.75)


def test_a_constraint_put_first_repairs_outliers_before_they_spread():
    phase = {"detector": {"use": "push", "outlier_mm": 90.0}, "regulariser": {"use": "bspline", "spacing_mm": 3}}
    assert np.ptp(radius(run([phase]), "small")) > 2
    repaired = run([{**phase, "constraint": {"use": "round"}, "constraint_first": True}])
    assert radius(repaired, "small") == pytest.approx(SMALL - 1, abs=0.05)
