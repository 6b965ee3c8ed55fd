"""Drawing curves and heatmaps."""

import matplotlib
from matplotlib.figure import Figure

from frame.figures import PlotFigure
from frame.report.page import picture

_STYLES = {"solid": "-", "dashed": "--", "points": "o"}


def draw_plot(plot: PlotFigure) -> str:
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 10}):
        figure = Figure(figsize=(11, 2.9) if plot.wide else (4.4, 4.4), dpi=120)
        # Fixed margins, since a layout engine would draw everything twice.
        margins = (0.065, 0.17, 0.92, 0.79) if plot.wide else (0.16, 0.12, 0.8, 0.84)
        axes = figure.add_axes(margins, xlabel=plot.x_label, ylabel=plot.y_label)
        if heat := plot.heatmap:
            shown = axes.imshow(
                heat.values, "viridis" if heat.label else "gray", vmin=heat.window[0], vmax=heat.window[1],
                origin="lower", extent=heat.extent, aspect="auto", interpolation="bilinear",
            )  # fmt: skip
            axes.set(xlim=heat.extent[:2], ylim=heat.extent[2:])
            if heat.label:
                figure.colorbar(shown, label=heat.label, pad=0.02, fraction=0.08 if plot.wide else 0.18)
        else:
            axes.grid(alpha=0.3)
        for curve in plot.curves:
            axes.plot(curve.x, curve.y, _STYLES[curve.style], label=curve.name, linewidth=1.3, markersize=4)
        if len(plot.curves) > 1 and any(curve.name for curve in plot.curves):
            axes.legend(loc="upper right", fontsize=9, ncols=2)
        ink = "#ffe14d" if plot.heatmap else "#1c2128"
        for name, point in plot.marks.items():
            axes.plot(*point, "o", color=ink, markersize=5)
            axes.annotate(name, point, (5, 5), textcoords="offset points", color=ink, fontsize=9)
        if plot.from_zero:
            axes.set_ylim(bottom=0)
        if plot.same_scale:
            axes.set_aspect(1)
        return picture(figure)
