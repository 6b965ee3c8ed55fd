"""Installs Frame as users do, each time in a new environment outside the checkout, and runs the three demos.

python benchmarks/package.py [wheel] [git] [oldest]

`wheel` runs from a read-only install. `git` installs the last commit. `oldest` takes the lowest version that each
range in pyproject.toml allows, but for torch; FRAME_TORCH names the torch to install first.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from time import perf_counter

ROOT = Path(__file__).parents[1]
TORCH = os.environ.get("FRAME_TORCH") or re.search(r"^torch==\S+", (ROOT / "constraints.txt").read_text(), re.M)[0]


def check(way: str, folder: Path) -> None:
    programs = folder / "environment" / "bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)

    def pip(*arguments: object) -> None:
        subprocess.run([programs / "pip", "--quiet", *map(str, arguments)], check=True, cwd=folder)

    pip("install", TORCH)
    if way == "git":
        pip("install", f"git+{ROOT.as_uri()}")
    else:
        pip("wheel", "--no-deps", ROOT)
        ranges = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        oldest = [line.split(",")[0].replace(">=", "==") for line in ranges if not line.startswith("torch")]
        pip("install", *folder.glob("*.whl"), *(oldest if way == "oldest" else ()))
    home = folder / "home"
    home.mkdir()
    subprocess.run(["chmod", "-R", "a+rX,a-w" if way == "wheel" else "a+rX", programs.parent], check=True)
    # Read-only means nothing to root, unless it gives up overriding permissions.
    as_root = way == "wheel" and os.geteuid() == 0
    prefix = ["setpriv", "--bounding-set=-dac_override"] if as_root else []
    for pipeline in ("aortic_nn", "coronary", "lymphatic"):
        start, command = perf_counter(), [programs / "frame", "run", "--pipeline", pipeline, "--demo", "-o", pipeline]
        subprocess.run(
            [*prefix, *command], check=True, cwd=home, env=os.environ | {"HOME": str(home)}, stdout=subprocess.DEVNULL
        )
        print(f"{way}: {pipeline} ran, in {perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("wheel", "git", "oldest"):
        with tempfile.TemporaryDirectory() as temporary:
            check(name, Path(temporary))
