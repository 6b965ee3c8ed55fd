"""Finding valves: stretches in which something bright reaches right across the lumen."""

import numpy as np

from frame import Image
from frame_lymphatic.measuring.sections import Sections
from frame_lymphatic.rings import THETA
from frame_lymphatic.sampling import profiles

CORE = 0.75
"""Leaflets are sought within this share of the lumen's radius, clear of the wall's own blur."""
_SHARES = np.linspace(0.04, CORE, 24)
_STRIPES = 8


def valve_distances(sections: Sections, image: Image) -> list[float]:
    """The middle of each valve's leaflets along the axis, the longest valve first."""
    from scipy.ndimage import binary_closing, find_objects, gaussian_filter, label

    rows = sections.rows
    axis, inner, outer = sections.axis.rows(rows), sections.radii["inner"][rows], sections.radii["outer"][rows]
    spokes = inner[..., None] * axis.spokes()
    lumen = profiles(image, axis.centres[:, None], spokes, _SHARES + 0.03 * np.array([[-0.25], [0.25]]))
    wall = profiles(image, axis.rings((inner + outer) / 2), spokes, np.zeros(1))
    if np.isnan(lumen).all() or np.isnan(wall).all():
        return []
    floor = np.nanmedian(lumen)
    contrast = np.nanmean(wall) - floor
    lumen = gaussian_filter(np.nan_to_num(lumen - floor), (0.8, 1.2, 0.8), mode=("nearest", "wrap", "nearest"))
    # Each section has its own floor, as haze comes and goes; so has each place in it, as the wall's blur reaches in.
    lumen -= np.quantile(lumen, 0.2, axis=(1, 2), keepdims=True)
    glow = gaussian_filter(np.quantile(lumen, 0.2, axis=0), (3, 1), mode=("wrap", "nearest"))
    lumen -= glow
    low, usual = np.quantile(lumen, [0.05, 0.35])
    bright = (lumen > usual + max(3.6 * (usual - low), 0.06 * contrast) + 2 * glow.clip(0)).reshape(len(rows), -1)

    # A leaflet crosses every stripe of the lumen's middle in some direction; a speck crosses only a few.
    crossed = np.zeros(len(rows))
    for turn in THETA[:48:4]:
        stripes = np.floor((np.cos(THETA - turn)[:, None] * _SHARES / 0.9 + 0.5) * _STRIPES).ravel()
        counts = bright.astype(np.float32) @ (stripes[:, None] == np.arange(_STRIPES))
        crossed = np.maximum(crossed, (counts >= 3).mean(axis=1))
    distances, radius = sections.distances[rows], float(inner.mean())
    gap = max(round(0.7 * radius / np.diff(distances).mean()), 1)
    spanned = binary_closing(np.pad(crossed == 1, gap), np.ones(gap, bool))[gap:-gap]
    stretches = [distances[run][[0, -1]] for (run,) in find_objects(label(spanned)[0])]
    shortest = max(0.3 * radius, 5 * image.spacing.min())
    return [float(ends.mean()) for ends in sorted(stretches, key=np.ptp, reverse=True) if np.ptp(ends) > shortest]
