"""A plugin that is quick to start, for batches. The value in a scan's first voxel tells it how to behave."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import frame
from frame import geometry as g
from frame.files.nifti import write_nifti

DOUBTFUL, ABSENT, BUG, FATAL, SLOW = -1, -2, -3, -4, -5
PIPELINE = 'initialiser = { use = "ball" }\nquantifiers = [{ use = "volumes" }]\n'


def write_scan(path, side=4, behaviour=0):
    voxels = np.zeros((16, 16, 16), np.int16)
    voxels[2 : 2 + side, 2 : 2 + side, 2 : 2 + side], voxels[0, 0, 0] = 100, behaviour
    path.parent.mkdir(parents=True, exist_ok=True)
    write_nifti(path, frame.Image(voxels, np.eye(4)))
    return path


def install(folder):
    """Makes this module a plugin of any process that has `folder` and the tests on its path."""
    info = folder / "ball-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: ball\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[frame]\nball = ball_plugin\n")
    (folder / "ball.toml").write_text(PIPELINE)
    return folder / "ball.toml"


class Ball(frame.Initialiser):
    """An octahedron of the bright voxels' volume, times `scale`."""

    scale: float = 1.0

    def initialise(self, context):
        behaviour = context.image.array[0, 0, 0]
        if behaviour == DOUBTFUL:
            context.flag("<b>Doubtful</b>")
        elif behaviour == ABSENT:
            raise frame.AnatomyError("No ball.")
        elif behaviour == BUG:
            raise KeyError("Secret")
        elif behaviour == FATAL:
            os.kill(os.getpid(), signal.SIGKILL)
        elif behaviour == SLOW and not (mark := Path(os.environ["BALL_MARK"])).exists():
            mark.write_text(str(os.getpid()))
            time.sleep(60)
        corners = np.cbrt(0.75 * self.scale * (context.image.array > 0).sum()) * np.concatenate([np.eye(3), -np.eye(3)])
        faces = np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)])
        outward = (g.face_normals(corners, faces) * corners[faces].sum(axis=1)).sum(axis=1) > 0
        return frame.Model({"ball": frame.Surface(corners + 8, np.where(outward[:, None], faces, faces[:, ::-1]))})


@frame.hookimpl
def frame_entries():
    return [frame.Entry("initialiser", "ball", "ball_plugin:Ball", "For tests")]
