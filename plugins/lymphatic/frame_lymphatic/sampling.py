"""Reading a stack along many short lines. The stack keeps its own type, so that a large one is never copied."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np

from frame import Image, jit

_TAPS_A_THREAD = 250_000


def profiles(
    image: Image, origins: np.ndarray, directions: np.ndarray, depths: np.ndarray, spread: np.ndarray | None = None
) -> np.ndarray:
    """Values at `origins` + `depths` x `directions`, as (..., depths), and NaN beyond the stack.

    Each is the mean of several taps if `depths` is (taps, depths) and `spread` is (..., taps, 3), which moves each
    tap aside.
    """
    origins, directions = np.broadcast_arrays(origins, directions)
    to_index, depths = np.linalg.inv(image.affine[:3, :3]).T, np.atleast_2d(depths)
    starts = origins[..., None, :] + (np.zeros((len(depths), 3)) if spread is None else spread)
    trace = partial(_trace, readable(image).array, np.ascontiguousarray(depths, float))
    starts = np.ascontiguousarray(image.index(starts.reshape(-1, 3)).reshape(-1, len(depths), 3))
    steps = np.ascontiguousarray(directions.reshape(-1, 3) @ to_index)
    threads = min(numba.config.NUMBA_NUM_THREADS, len(steps) * depths.size // _TAPS_A_THREAD)
    if threads < 2:
        values = trace(starts, steps)
    else:
        with ThreadPoolExecutor(threads) as pool:
            values = np.vstack(list(pool.map(trace, np.array_split(starts, threads), np.array_split(steps, threads))))
    return values.reshape(*origins.shape[:-1], -1)


def readable(image: Image) -> Image:
    """In one of the three types that the kernel is compiled for; usually the image itself."""
    array = image.array
    kind = array.dtype if array.dtype in (np.uint8, np.uint16) else np.float32
    view = np.ascontiguousarray(array, kind).view()
    view.flags.writeable = False
    return Image(view, image.affine)


@jit(nogil=True, fastmath={"contract", "reassoc", "arcp"})
def _trace(volume: np.ndarray, depths: np.ndarray, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    nz, ny, nx = volume.shape
    values = np.empty((len(starts), depths.shape[1]), np.float32)
    for line in range(len(starts)):
        for sample in range(depths.shape[1]):
            total, count = 0.0, 0
            for tap in range(len(depths)):
                x = starts[line, tap, 0] + depths[tap, sample] * steps[line, 0]
                y = starts[line, tap, 1] + depths[tap, sample] * steps[line, 1]
                z = starts[line, tap, 2] + depths[tap, sample] * steps[line, 2]
                if not (-0.5 <= x <= nx - 0.5 and -0.5 <= y <= ny - 0.5 and -0.5 <= z <= nz - 0.5):
                    continue
                x, y, z = min(max(x, 0.0), nx - 1.001), min(max(y, 0.0), ny - 1.001), min(max(z, 0.0), nz - 1.001)
                i, j, k = np.uint32(x), np.uint32(y), np.uint32(z)
                p, q, r = i + np.uint32(1), j + np.uint32(1), k + np.uint32(1)
                u, v, w = x - i, y - j, z - k
                near = (1 - v) * ((1 - u) * volume[k, j, i] + u * volume[k, j, p])
                near += v * ((1 - u) * volume[k, q, i] + u * volume[k, q, p])
                far = (1 - v) * ((1 - u) * volume[r, j, i] + u * volume[r, j, p])
                far += v * ((1 - u) * volume[r, q, i] + u * volume[r, q, p])
                total += (1 - w) * near + w * far
                count += 1
            values[line, sample] = total / count if count else np.nan
    return values
