"""A time series: the same stretch of the vessel in every frame."""

import numpy as np

from frame import AnatomyError, Context, Curve, Findings, Measurement, PlotFigure
from frame.geometry import nearest_on
from frame_lymphatic.measuring.sections import Sections
from frame_lymphatic.rings import UM, walls_of

_MEANS = ("inner_diameter", "outer_diameter", "wall_thickness", "lumen_area")


def contraction(first: Sections, context: Context) -> Findings:
    frames, seconds = context.image.frames, context.image.frame_seconds
    means = np.full((len(frames), len(_MEANS)), np.nan)
    means[0] = _over_stretch(first, first)
    assert context.segment is not None
    for number in range(1, len(frames)):
        frame = frames[number]
        try:
            means[number] = _over_stretch(Sections.of(walls_of(context.segment(frame)), frame), first)
        except AnatomyError:
            continue
    measured = np.isfinite(means[:, 0])
    if not measured.all():
        lost = ", ".join(map(str, np.flatnonzero(~measured)))
        context.flag(f"The vessel could not be measured in these frames, which may hide its extremes: {lost}.")
    times = np.arange(len(frames)) * (seconds or 1)
    table = [
        {"frame": number, "seconds": round(float(times[number]), 6) if seconds else None}
        | {name: round(float(value), 4) if measured[number] else None for name, value in zip(_MEANS, row, strict=True)}
        for number, row in enumerate(means)
    ]
    curves = [Curve(name, times[measured], means[measured, column]) for column, name in enumerate(("inner", "outer"))]
    figure = PlotFigure(
        "Diameter over time", "Seconds" if seconds else "Frame", "Mean diameter (µm)", curves, wide=True
    )
    return Findings(
        _measurements(times[measured], means[measured, 0], means[measured, 3], seconds is not None),
        {"time_series": table},
        [figure],
        ["ejection_fraction"],
        notes=["The surfaces, labels, profile and all measurements but those of contraction are of the first frame."],
    )


def _over_stretch(sections: Sections, first: Sections) -> np.ndarray:
    """NaN unless the sections cover the first frame's stretch of the same vessel."""
    gaps, along = nearest_on(first.axis.centres[first.rows], sections.axis.centres[sections.rows])
    length = first.profile["distance"][-1] * UM
    near = (gaps < 1.5 * first.radii["outer"].mean()) & (along > 0) & (along < length)
    if near.sum() < 2 or np.ptp(along[near]) < 0.7 * length:
        return np.full(len(_MEANS), np.nan)
    stations, order = np.linspace(0, length, 200), np.argsort(along[near])
    return np.array([np.interp(stations, along[near][order], sections.profile[n][near][order]).mean() for n in _MEANS])


def _measurements(times: np.ndarray, diameters: np.ndarray, areas: np.ndarray, timed: bool) -> dict[str, Measurement]:
    from scipy.signal import find_peaks

    def measurement(value: float, unit: str) -> Measurement:
        return (
            Measurement(float(value), unit)
            if len(times) > 1
            else Measurement(None, unit, "Only one frame was measured.")
        )

    beats = times[find_peaks(-diameters, prominence=max(0.4 * np.ptp(diameters), 0.02 * diameters.max()))[0]]
    frequency = Measurement(None, "1/min", "The file does not state the time between frames.")
    if timed:
        frequency = Measurement(None, "1/min", "Fewer than two contractions were seen.")
    if timed and len(beats) > 1:
        frequency = Measurement(float(60 / np.diff(beats).mean()), "1/min")
    return {
        "end_diastolic_diameter": measurement(diameters.max(), "um"),
        "end_systolic_diameter": measurement(diameters.min(), "um"),
        "ejection_fraction": measurement(100 * (1 - areas.min() / areas.max()), "%"),
        "contraction_frequency": frequency,
    }
