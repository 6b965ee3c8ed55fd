"""What a new process does before any work: imports, completion and compilation."""

import os
import subprocess
import sys

import pytest

KERNEL = "import frame\n\n@frame.jit()\ndef double(x):\n    return 2 * x\n\nprint(double(2))\n"


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True, env=os.environ | environment
    )


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(command):
    lines = python("-X", "importtime", "-m", "frame", command).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"torch", "vtkmodules", "numba", "scipy", "numpy"}


@pytest.mark.parametrize(
    ("typed", "offered"), [("frame me", "measure"), ("frame run --pipeline aortic_n", "aortic_nn")]
)
def test_the_shell_completes_commands_and_pipelines(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" ")), "_FRAME_COMPLETE": "complete_bash"}
    assert python("-m", "frame", **words).stdout.split() == [offered]


def test_compilation_is_announced_and_happens_once(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    first, second = (python(tmp_path / "kernel.py") for _ in range(2))
    assert (first.stdout, second.stdout) == ("4\n", "4\n")
    assert "Compiling" in first.stderr and not second.stderr
