import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import frame
import toy_plugin
from frame.cli import invoke
from frame.registry import registry

settings.register_profile("frame", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("frame")


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.name != "test_training.py")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            invoke([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def toy():
    registry().add("toy", toy_plugin)
    yield
    registry().remove("toy")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("FRAME_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("The real scans were not found; set FRAME_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def chest():
    return frame.phantom("chest", 1, slice_mm=0.9, size_mm=(170, 170, 140))


@pytest.fixture(scope="session")
def chest_result(chest):
    return frame.run("aortic_nn", chest.image)
