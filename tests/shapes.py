"""Analytic shapes and images."""

import numpy as np
import pyvista

from frame import Image, Surface
from frame.geometry import centred_grid


def sphere(radius, centre=(0, 0, 0), subdivisions=3):
    mesh = Surface.from_pyvista(pyvista.Icosphere(nsub=subdivisions))
    return mesh.with_vertices(radius * mesh.vertices / np.linalg.norm(mesh.vertices, axis=1)[:, None] + centre)


def tube(a, b, length, around=120, along=9):
    """An open elliptic cylinder about z."""
    angle, z = np.meshgrid(np.arange(around) * 2 * np.pi / around, np.linspace(-length / 2, length / 2, along))
    vertices = np.column_stack([a * np.cos(angle.ravel()), b * np.sin(angle.ravel()), z.ravel()])
    here = np.arange(around * (along - 1))
    beside = here - here % around + (here + 1) % around
    faces = np.r_[np.c_[here, beside, beside + around], np.c_[here, beside + around, here + around]]
    return Surface(vertices, faces)


def positions(grid, shape):
    """The LPS position of each voxel, indexed [z, y, x]."""
    return np.stack(np.indices(shape[::-1])[::-1], axis=-1) @ grid[:3, :3].T + grid[:3, 3]


def balls_image(balls, voxel=1.0, shape=(56, 40, 40)):
    """Bright balls, given as (centre, radius), with softened edges."""
    grid = centred_grid(voxel, shape)
    where = positions(grid, shape)
    depth = np.max([radius - np.linalg.norm(where - centre, axis=-1) for centre, radius in balls], axis=0)
    return Image((100 / (1 + np.exp(-np.clip(2 * depth, -50, 50)))).astype(np.float32), grid)
