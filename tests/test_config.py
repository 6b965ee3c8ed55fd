import tomllib

import pytest

import frame
from frame.config.overrides import parse_assignments

pytestmark = pytest.mark.usefixtures("toy")


def load(*assignments, pipeline="toy"):
    return frame.Pipeline.load(pipeline, parse_assignments(assignments))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("initialiser.use=seed", "Did you mean 'seeds'"),
        ("phases.0.detector.serch_mm=3", "phases.0.detector: Unknown key 'serch_mm'. Did you mean 'search_mm'"),
        ("phases.0.iteration=3", "Did you mean 'iterations'"),
        ("phase.0.iterations=3", "Did you mean 'phases'"),
        ("phases.0.detector.search_mm.decai=1", "Did you mean 'decay'"),
        ("demo=ball", "Did you mean 'balls'"),
        ("phases.5.iterations=1", "a number from 0 to 1"),
        ("phases.0.regulariser.spacing_mm=-1", "phases.0.regulariser.spacing_mm: Input should be greater than 0"),
        ("phases.0.regulariser.spacing_mm=nan", "finite"),
        ("phases.0.iterations=many", "phases.0.iterations"),
        ("phases.0.constraint.weight=1", "Name the constraint with use"),
        ("phases.0.detector=edge", "phases.0.detector"),
        ("format=2", "format"),
        ("nonsense", "KEY=VALUE"),
        ("a." * 50 + "b=1", "more than 8 parts"),
    ],
)
def test_a_fault_is_named(assignment, message):
    with pytest.raises(frame.InputError, match=message):
        load(assignment)


def test_an_unknown_pipeline_gets_a_suggestion():
    with pytest.raises(frame.InputError, match="Did you mean 'aortic_nn'"):
        load(pipeline="Aortic-NN")


def test_a_regulariser_for_the_other_kind_of_model_fails_on_loading():
    with pytest.raises(frame.InputError, match="works on a level_set, but the initialiser makes a surface"):
        load("initialiser.use=surface_seeds", "phases.0.regulariser.use=flow")


def test_missing_weights_fail_before_the_image_is_read():
    with pytest.raises(frame.InputError, match="No weights for 'cnn'"):
        frame.run(load("phases.0.detector.use=cnn"), "no such scan")


def test_a_swapped_component_keeps_the_parameters_that_it_shares():
    assert load("phases.0.detector.use=cnn").phases[0].iterations[1].detector.search_mm == 2
    swapped = load("phases.0.regulariser.passes=9", "phases.0.regulariser.use=taubin")
    assert swapped.config["phases"][0]["regulariser"] == {"use": "taubin", "passes": 9}


def test_the_resolved_config_loads_as_the_same_pipeline():
    shipped = load(pipeline="aortic_nn")
    assert frame.Pipeline.load("toy", shipped.config).phases == shipped.phases


def test_a_file_saved_on_windows_reads_the_same(cli, tmp_path):
    text = cli("show", "toy").out
    (tmp_path / "mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(pipeline=tmp_path / "mine.toml").config == load().config
    assert tomllib.loads(text)["demo"] == "balls"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[initialiser", "cannot be read as TOML"),
        ("demo = 'é'".encode("utf-16"), "not UTF-8"),
        (b"", "initialiser: Field required"),
        (b"a = " + b"[" * 100_000, "cannot be read as TOML"),
        (b"#" * 2_000_000, "too large"),
    ],
    ids=["broken", "utf-16", "empty", "nested", "huge"],
)
def test_an_unusable_file_is_refused(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(frame.InputError, match=message):
        load(pipeline=tmp_path / "bad.toml")
