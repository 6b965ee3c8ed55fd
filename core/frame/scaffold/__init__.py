"""Writing a new plugin's package from the templates here."""

import re
from pathlib import Path
from string import Template

from frame import __version__
from frame.errors import InputError
from frame.files.atomic import output_folder
from frame.hooks import API_VERSION
from frame.registry import KINDS, registry

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "init.py": "src/$package/__init__.py",
    "plugin.py": "src/$package/plugin.py",
    "component.py": "src/$package/quantifier.py",
    "pipeline.toml": "src/$package/pipelines/$name.toml",
    "test.py": "tests/test_$package.py",
}


def new_plugin(name: str, parent: Path) -> Path:
    """Writes the folder `name` in `parent`, and returns it."""
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]{0,38}[A-Za-z0-9])?", name):
        raise InputError("A plugin's name is up to 40 letters, digits, - and _, and starts with a letter.")
    installed, word = registry(), name.lower().replace("-", "_")
    taken = {*installed.plugins, *installed.pipelines, *(own for kind in KINDS for own in installed.entries(kind))}
    # As frame-seg, it would replace Frame itself.
    if {name, word} & {*taken, "seg"}:
        raise InputError(f"The name '{name}' is taken. `frame list` shows those in use.")
    folder = parent / name
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"There is a {name} here already. Choose another name, or remove it.")
    values = {
        "name": name,
        "package": f"frame_{word}",
        "distribution": f"frame-{re.sub('_+', '-', word)}",
        "version": __version__,
        "api": API_VERSION,
    }
    with output_folder(folder, "pyproject.toml", overwrite=False) as draft:
        for template, target in _FILES.items():
            path = draft / Template(target).substitute(values)
            path.parent.mkdir(parents=True, exist_ok=True)
            text = (Path(__file__).parent / f"{template}.template").read_text("utf-8")
            path.write_text(Template(text).substitute(values), "utf-8")
        (draft / "src" / f"frame_{word}" / "py.typed").touch()
    return folder
