"""The docs' examples run. Those that need the reader's own SCAN, DATASET or SHAPES are covered by other tests."""

import re
import shlex
from pathlib import Path

import pytest

import frame
from frame.registry import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(cli, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("frame ") and not re.search("SCAN|DATASET|SHAPES|MASK", line):
            assert cli(*shlex.split(line, comments=True)[1:]).status == 0, line
    for code in blocks(page, "python"):
        exec(code, {"__name__": "example"})
    for text in blocks(page, "toml"):
        if "[initialiser]" in text:
            (tmp_path / "example.toml").write_text(text)
            assert frame.Pipeline.load(tmp_path / "example.toml").weights()
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_reference_is_up_to_date(cli):
    assert cli("list", "--reference").out == (ROOT / "docs/components.md").read_text("utf-8"), "Run `make docs`"


def test_every_pipeline_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in registry().pipelines if f"`{name}`" not in manual] == []
