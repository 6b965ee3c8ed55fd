"""The compiled loops of the vesselness filter."""

import numpy as np

from frame.compiling import jit

_F = np.float32
SLAB = 32
_FAST = {"fastmath": True, "error_model": "numpy"}


@jit(nogil=True, **_FAST)
def one_slab(
    voxels: np.ndarray,
    first: int,
    along_z: np.ndarray,
    along_y: np.ndarray,
    along_x: np.ndarray,
    factors: np.ndarray,
    best: np.ndarray,
) -> None:
    """Only three smoothed planes are kept at a time, so that they stay in the cache."""
    depth, rows, columns = voxels.shape
    reach = len(along_x) - 1
    planes, plane = np.empty((3, rows, columns + 2), _F), np.empty((rows, columns), _F)
    padded = np.empty(columns + 2 * reach, _F)
    for z in range(first - 1, min(first + SLAB, depth) + 1):
        at, smooth = min(max(z, 0), depth - 1), planes[(z + 3) % 3]
        for y in range(rows):
            for tap in range(len(along_z)):
                _add(plane[y], voxels[max(at - tap, 0), y], voxels[min(at + tap, depth - 1), y], along_z, tap)
        for y in range(rows):
            line, out = padded[reach : reach + columns], smooth[y, 1:-1]
            for tap in range(len(along_y)):
                _add(line, plane[max(y - tap, 0)], plane[min(y + tap, rows - 1)], along_y, tap)
            for x in range(reach):
                padded[x], padded[reach + columns + x] = line[0], line[columns - 1]
            for tap in range(reach + 1):
                _add(out, padded[reach - tap :], padded[reach + tap :], along_x, tap)
            smooth[y, 0], smooth[y, columns + 1] = out[0], out[columns - 1]
        if z > first:
            for y in range(rows):
                _row(planes[(z + 1) % 3], planes[(z + 2) % 3], smooth, y, factors, best[z - 1, y])


@jit(**_FAST)
def _add(total: np.ndarray, one: np.ndarray, other: np.ndarray, taps: np.ndarray, tap: int) -> None:
    weight = taps[tap]
    if tap == 0:
        for x in range(len(total)):
            total[x] = weight * one[x]
    else:
        for x in range(len(total)):
            total[x] += weight * (one[x] + other[x])


@jit(**_FAST)
def _decay(x: np.float32) -> np.float32:
    """exp(-x) to within 1e-4, in arithmetic that the compiler can vectorise."""
    x = min(x, _F(24)) * _F(1 / 16)
    y = _F(1) / (_F(1) + x * (_F(1) + x * (_F(0.5) + x * _F(1 / 6))))
    y = y * y
    y = y * y
    y = y * y
    return y * y


@jit(**_FAST)
def _row(below: np.ndarray, here: np.ndarray, above: np.ndarray, y: int, factors: np.ndarray, best: np.ndarray) -> None:
    back, front = max(y - 1, 0), min(y + 1, len(here) - 1)
    own, north, south, up, down = here[y], here[front], here[back], above[y], below[y]
    up_north, up_south, down_north, down_south = above[front], above[back], below[front], below[back]
    sz, sy, sx, plate, blob = factors[0], factors[1], factors[2], factors[3], factors[4]
    quarter, tiny = _F(0.25), _F(1e-12)
    for x in range(len(best)):
        twice = own[x + 1] + own[x + 1]
        xx = (own[x] + own[x + 2] - twice) * sx * sx
        yy = (north[x + 1] + south[x + 1] - twice) * sy * sy
        zz = (up[x + 1] + down[x + 1] - twice) * sz * sz
        xy = (north[x + 2] - north[x] - south[x + 2] + south[x]) * quarter * sx * sy
        xz = (up[x + 2] - up[x] - down[x + 2] + down[x]) * quarter * sx * sz
        yz = (up_north[x + 1] - up_south[x + 1] - down_north[x + 1] + down_south[x + 1]) * quarter * sy * sz
        mean = (xx + yy + zz) * _F(1 / 3)
        xx, yy, zz = xx - mean, yy - mean, zz - mean
        square = (xx * xx + yy * yy + zz * zz + _F(2) * (xy * xy + xz * xz + yz * yz)) * _F(1 / 6) + tiny
        size = np.sqrt(square)
        determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
        # The trigonometric solution of the cubic, with a polynomial for 2 cos(2 acos(t) / 3).
        t = np.sqrt(min(max(_F(0.5) + quarter * determinant / (square * size), _F(0)), _F(1)))
        root = _F(1.0000000) + t * (
            _F(1.1545570) + t * (_F(-0.2200738) + t * (_F(0.0959221) + t * (_F(-0.0388395) + t * _F(0.0084343))))
        )
        gap = np.sqrt(max(_F(3) - _F(0.75) * root * root, _F(0))) * size
        highest, between = mean + root * size, mean - _F(0.5) * root * size
        middle, lowest = between + gap, between - gap
        value = (_F(1) - _decay(plate * middle * middle / (lowest * lowest + tiny))) * _decay(
            blob * highest * highest / (abs(middle * lowest) + tiny)
        )
        value *= _F(1) - _decay(_F(1.5) * mean * mean + _F(3) * square)
        best[x] = max(best[x], value if highest + middle < 0 else _F(0))
