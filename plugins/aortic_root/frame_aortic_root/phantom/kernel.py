"""The compiled loop that paints a scene's signed-distance shapes into voxels."""

import numpy as np
from numba import prange

from frame import jit

CONE, ELLIPSOID, TRIANGLE, RADIAL = range(4)
FIELD_SIZE = 64
WARP_STEP_MM = 6.0
RADIAL_STEP_MM, RADIAL_BOTTOM_MM = 0.2, -24.0
MAX_CLIPS = 4
_BLOCK = 8
_FAR = 1e3


@jit(fastmath=True, inline="always")
def _lookup(field: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The three channels of a periodic field, trilinearly."""
    i, j, k = int(np.floor(x)), int(np.floor(y)), int(np.floor(z))
    x, y, z = x - i, y - j, z - k
    a = b = c = 0.0
    wrap = FIELD_SIZE - 1
    for di in range(2):
        for dj in range(2):
            for dk in range(2):
                share = (x if di else 1 - x) * (y if dj else 1 - y) * (z if dk else 1 - z)
                u, v, w = (i + di) & wrap, (j + dj) & wrap, (k + dk) & wrap
                a += share * field[u, v, w, 0]
                b += share * field[u, v, w, 1]
                c += share * field[u, v, w, 2]
    return a, b, c


@jit(fastmath=True, inline="always")
def _to_scene(m: np.ndarray, warp: np.ndarray, i: float, j: float, k: float) -> tuple[float, float, float]:
    x = m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3]
    y = m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3]
    z = m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3]
    dx, dy, dz = _lookup(warp, x / WARP_STEP_MM, y / WARP_STEP_MM, z / WARP_STEP_MM)
    return x + dx, y + dy, z + dz


@jit(fastmath=True, inline="always")
def _segment(x: float, y: float, z: float, u: float, v: float, w: float) -> tuple[float, float]:
    """The distance from (x, y, z) to the segment from the origin to (u, v, w), and how far along."""
    t = min(max((x * u + y * v + z * w) / (u * u + v * v + w * w + 1e-12), 0.0), 1.0)
    return np.sqrt((x - t * u) ** 2 + (y - t * v) ** 2 + (z - t * w) ** 2), t


@jit(fastmath=True, inline="always")
def _triangle(p: np.ndarray, n: int, x: float, y: float, z: float) -> float:
    """`p[n]` holds the three corners and the unit normal."""
    nx, ny, nz = p[n, 9], p[n, 10], p[n, 11]
    nearest, over = _FAR, True
    for corner in range(3):
        a, b = 3 * corner, 3 * ((corner + 1) % 3)
        px, py, pz = x - p[n, a], y - p[n, a + 1], z - p[n, a + 2]
        u, v, w = p[n, b] - p[n, a], p[n, b + 1] - p[n, a + 1], p[n, b + 2] - p[n, a + 2]
        over &= nx * (v * pz - w * py) + ny * (w * px - u * pz) + nz * (u * py - v * px) > 0
        nearest = min(nearest, _segment(px, py, pz, u, v, w)[0])
    return abs(nx * (x - p[n, 0]) + ny * (y - p[n, 1]) + nz * (z - p[n, 2])) if over else nearest


@jit(fastmath=True, inline="always")
def _radial(table: np.ndarray, x: float, y: float, z: float) -> float:
    """`table[angle, height]` holds a radius, and the cosine that makes a radial gap a distance."""
    turns, rows = table.shape[0], table.shape[1]
    u = (np.arctan2(y, x) / (2 * np.pi) + 1) * turns
    height = (z - RADIAL_BOTTOM_MM) / RADIAL_STEP_MM
    v = min(max(height, 0.0), rows - 1.001)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    here, there = i % turns, (i + 1) % turns
    radius = (1 - u) * ((1 - v) * table[here, j, 0] + v * table[here, j + 1, 0])
    radius += u * ((1 - v) * table[there, j, 0] + v * table[there, j + 1, 0])
    gap = np.sqrt(x * x + y * y) - radius
    cosine = table[here, j, 1]
    distance = gap * (cosine + (1 - cosine) * min(abs(gap) / 12, 1.0))
    return max(distance, max(-height, height - rows + 1) * RADIAL_STEP_MM)


@jit(fastmath=True, inline="always")
def _distance(kind: int, p: np.ndarray, n: int, table: np.ndarray, x: float, y: float, z: float) -> float:
    if kind == TRIANGLE:
        return _triangle(p, n, x, y, z)
    if kind == RADIAL:
        return _radial(table, x, y, z)
    x, y, z = x - p[n, 0], y - p[n, 1], z - p[n, 2]
    if kind == CONE:
        distance, t = _segment(x, y, z, p[n, 3], p[n, 4], p[n, 5])
        return distance - p[n, 6] - t * p[n, 7]
    size = slope = 1e-12
    for axis in range(3):
        inverse_radius = p[n, 12 + axis]
        q = ((p[n, 3 + 3 * axis] * x + p[n, 4 + 3 * axis] * y + p[n, 5 + 3 * axis] * z) * inverse_radius) ** 2
        size += q
        slope += q * inverse_radius**2
    return (size - np.sqrt(size)) / np.sqrt(slope)


@jit(fastmath=True, inline="always")
def _smooth_min(a: float, b: float, blend: float) -> float:
    overlap = max(blend - abs(a - b), 0.0)
    return min(a, b) - overlap * overlap / (4 * blend + 1e-9)


@jit(fastmath=True, parallel=True)
def paint(
    canvas: np.ndarray,
    index_to_scene: np.ndarray,
    ramp: float,
    warp: np.ndarray,
    noise: np.ndarray,
    table: np.ndarray,
    kinds: np.ndarray,
    owners: np.ndarray,
    parameters: np.ndarray,
    blends: np.ndarray,
    reaches: np.ndarray,
    coat_shapes: np.ndarray,
    coats: np.ndarray,
    clip_shapes: np.ndarray,
    clips: np.ndarray,
) -> None:
    """Paint the coats in order. Each block of voxels first keeps only the primitives that reach it."""
    depth, rows, columns = canvas.shape
    blocks_y, blocks_z = -(-rows // _BLOCK), -(-depth // _BLOCK)
    block_radius = 0.62 * _BLOCK * np.sqrt((index_to_scene[:3, :3] ** 2).sum()) + ramp
    for row in prange(blocks_y * blocks_z):
        j0, k0 = row // blocks_z * _BLOCK, row % blocks_z * _BLOCK
        near, live = np.empty(len(kinds), np.int64), np.empty(len(coats), np.int64)
        settled, distances = np.empty(len(blends)), np.empty(len(blends))
        reached = np.empty(len(blends), np.bool_)
        for i0 in range(0, columns, _BLOCK):
            x, y, z = _to_scene(index_to_scene, warp, i0 + 3.5, j0 + 3.5, k0 + 3.5)
            settled[:], reached[:] = _FAR, False
            near_count = live_count = 0
            for n in range(len(kinds)):
                distance = _distance(kinds[n], parameters, n, table, x, y, z)
                limit = block_radius + reaches[owners[n]]
                reached[owners[n]] |= distance < limit
                if distance < -limit:
                    settled[owners[n]] = -_FAR
                elif distance < limit:
                    near[near_count] = n
                    near_count += 1
            for c in range(len(coats)):
                if reached[coat_shapes[c]]:
                    live[live_count] = c
                    live_count += 1
            for k in range(k0, min(k0 + _BLOCK, depth)):
                for j in range(j0, min(j0 + _BLOCK, rows)):
                    for i in range(i0, min(i0 + _BLOCK, columns)):
                        x, y, z = _to_scene(index_to_scene, warp, i, j, k)
                        for s in range(len(blends)):
                            distances[s] = settled[s]
                        for m in range(near_count):
                            n = near[m]
                            distance = _distance(kinds[n], parameters, n, table, x, y, z)
                            distances[owners[n]] = _smooth_min(distances[owners[n]], distance, blends[owners[n]])
                        broad = _lookup(noise, x / 4.5, y / 4.5, z / 4.5)
                        fine = _lookup(noise, y / 1.1, z / 1.1, x / 1.1)
                        value = canvas[k, j, i]
                        for m in range(live_count):
                            c = live[m]
                            grow, shell, lumpy, ragged = coats[c, 1], coats[c, 2], coats[c, 3], coats[c, 4]
                            distance = distances[coat_shapes[c]] - grow
                            distance += lumpy * broad[coat_shapes[c] % 3] + ragged * fine[0]
                            if distance > ramp + shell:
                                continue
                            # Two ramps, so that a sheet thinner than a voxel keeps its mass.
                            alpha = 1.0
                            if shell > 0:
                                alpha = min(max(0.5 - (distance - shell / 2) / ramp, 0.0), 1.0)
                                alpha -= min(max(0.5 - (distance + shell / 2) / ramp, 0.0), 1.0)
                                distance = -_FAR
                            for clip in range(MAX_CLIPS):
                                if clip_shapes[c, clip] >= 0:
                                    side, gap = clips[c, clip, 0], clips[c, clip, 1]
                                    beyond = side * distances[clip_shapes[c, clip]] + gap * (1 + 0.35 * broad[clip % 3])
                                    distance = -_smooth_min(-distance, -beyond, coats[c, 7])
                            alpha *= min(max(0.5 - distance / ramp, 0.0), 1.0)
                            value += alpha * (coats[c, 0] + coats[c, 5] * broad[2] + coats[c, 6] * fine[1] - value)
                        canvas[k, j, i] = value


@jit(fastmath=True)
def probe(
    distances: np.ndarray,
    index_to_scene: np.ndarray,
    warp: np.ndarray,
    table: np.ndarray,
    kinds: np.ndarray,
    parameters: np.ndarray,
    blend: float,
) -> None:
    """Fill `distances` with the signed distance to the union of the primitives."""
    for k, j, i in np.ndindex(*distances.shape):
        x, y, z = _to_scene(index_to_scene, warp, i, j, k)
        nearest = _FAR
        for n in range(len(kinds)):
            nearest = _smooth_min(nearest, _distance(kinds[n], parameters, n, table, x, y, z), blend)
        distances[k, j, i] = nearest
