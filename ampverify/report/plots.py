"""Render a figure as SVG and PDF, one column wide. No series is told apart by colour alone."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import matplotlib
import numpy as np
from matplotlib import figure, image, ticker

from ampverify.report.document import Figure, Series

COLUMN_WIDTH = 3.4  # inches, as in two-column journals
_CHART_HEIGHT, _PICTURE_HEIGHT = 2.9, 1.4
_PANEL_HEIGHT, _PANEL_MARGIN = 1.0, 0.9  # the margin holds the axis label and the legend
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#333333", "#cc79a7", "#b07d00", "#3f9fd6", "#7a4fa3"]
_MARKERS = "os^DPX*hv<"
_ERROR_BAR_SPACING = 1.06
_MAX_DENSE_TICK_DECADES = 2  # beyond this range, ticks at 2 and 5 would overlap
_MAX_DENSE_PANEL_DECADES = 1.15
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 2,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "figure.labelsize": 8,
    "legend.fontsize": 7,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "pdf.fonttype": 42,  # TrueType, since journals refuse Type 3 fonts
}
# Without dates and versions, equal figures give equal bytes.
_OMITTED_METADATA = {
    "svg": ["Date", "Creator", "Format", "Type"],
    "pdf": ["CreationDate", "Creator", "Producer"],
}


def _draw_series(axes: Any, line: Series, style_index: int, label: str | None) -> None:
    colour, x, y = _COLOURS[style_index % len(_COLOURS)], line.x, np.array(line.y, float)
    low, high = (np.array(end, float) if end else None for end in (line.low, line.high))
    marker_style: dict[str, Any] = {
        "color": colour,
        "marker": _MARKERS[style_index % len(_MARKERS)],
        "markersize": 3.5,
        "markeredgewidth": 0.7,
        "linestyle": "",
        "label": label,
    }
    if low is not None and line.style in ("fit", "runs"):
        axes.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
    match line.style:
        case "points":
            error_bars = None if low is None else np.abs([y - low, high - y])
            axes.errorbar(x, y, error_bars, fillstyle="none", elinewidth=0.8, **marker_style)
        case "runs":
            axes.plot(x, y, fillstyle="none", **marker_style)
        case "bounds":
            marker_style["marker"] = "_"
            axes.errorbar(x, y, y / 3, uplims=True, elinewidth=0.6, capsize=1.5, **marker_style)
        case "fit":
            axes.plot(x, y, color=colour, linewidth=0.7, label=label)
        case "curve":  # earlier labels stay on top of the many curves of a later one
            marker_style |= {"linestyle": "-", "linewidth": 0.6, "zorder": 2 - style_index / 10}
            axes.plot(x, y, fillstyle="none", **marker_style)
        case "exact":
            axes.plot(x, y, color="black", linestyle=":", linewidth=1.2, label="exact")
        case "guide":
            axes.plot(x, y, color="black", linestyle="--", linewidth=0.8, label=line.label)
        case "rates":
            shading = {"c": line.values, "cmap": "gray", "vmin": 0, "vmax": 1}
            points = axes.scatter(x, y, 14, marker="s", edgecolors="0.3", linewidths=0.4, **shading)
            axes.figure.colorbar(points, ax=axes, label=line.label, aspect=30)


def _set_scales(axes: Any, spec: Figure, is_panel: bool) -> None:
    for name in spec.log:
        getattr(axes, f"set_{name}scale")("log")
        axis = getattr(axes, f"{name}axis")
        decades = np.ptp(np.log10(axis.get_view_interval()))
        is_dense = decades <= (_MAX_DENSE_PANEL_DECADES if is_panel else _MAX_DENSE_TICK_DECADES)
        dense_multiples = (1, 3) if is_panel else (1, 2, 5)
        multiples = dense_multiples if is_dense else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=6))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(ticker.NullLocator())
    if "x" not in spec.log and all(isinstance(x, Integral) for line in spec.lines for x in line.x):
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5], integer=True))


def _draw_legend(canvas: Any, all_axes: Sequence[Any]) -> None:
    handles: dict[str, Any] = {}
    for axes in all_axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
    if handles:
        options = {"loc": "outside upper center", "ncols": 3, "columnspacing": 1, "frameon": False}
        canvas.legend(handles.values(), handles, **options)


def _draw_chart(canvas: Any, spec: Figure, labels: list[str]) -> None:
    canvas.set_figheight(_CHART_HEIGHT)
    axes, legend_labels = canvas.subplots(), set()
    for line in spec.lines:
        style_index = labels.index(line.label) if line.label in labels else 0
        if line.low and "x" in spec.log:  # side by side, so that the error bars do not coincide
            factor = _ERROR_BAR_SPACING ** (style_index - (len(labels) - 1) / 2)
            line = replace(line, x=[factor * x for x in line.x])
        _draw_series(axes, line, style_index, None if line.label in legend_labels else line.label)
        legend_labels.add(line.label)
    axes.set(xlabel=spec.x_label, ylabel=spec.y_label)
    _set_scales(axes, spec, is_panel=False)
    _draw_legend(canvas, [axes])


def _draw_panels(canvas: Any, spec: Figure, labels: list[str]) -> None:
    """Give each label its own panel, on shared scales and with every guide."""
    column_count = 3 if len(labels) % 3 == 0 else 2
    row_count = math.ceil(len(labels) / column_count)
    canvas.set_figheight(_PANEL_MARGIN + _PANEL_HEIGHT * max(row_count, 1.4))
    grid = canvas.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False)
    for index, axes in enumerate(grid.flat):
        if index >= len(labels):
            axes.set_axis_off()
            continue
        axes.set_title(labels[index])
        for line in spec.lines:
            if line.label == labels[index] or line.style == "guide":
                _draw_series(axes, line, index, None)
    _set_scales(grid[0, 0], spec, is_panel=True)
    canvas.supxlabel(spec.x_label)
    canvas.supylabel(spec.y_label)
    _draw_legend(canvas, grid.flat)


def _draw_figure(spec: Figure) -> Any:
    canvas = figure.Figure(figsize=(COLUMN_WIDTH, _PICTURE_HEIGHT), layout="constrained")
    for index, (title, stored) in enumerate(spec.pictures.items(), start=1):
        axes = canvas.add_subplot(1, len(spec.pictures), index, title=title)
        grey_levels = image.imread(io.BytesIO(base64.b64decode(stored)))
        axes.imshow(grey_levels, cmap="gray", vmin=0, vmax=1, interpolation="none")
        axes.set_axis_off()
    labels = list(dict.fromkeys(line.label for line in spec.lines if line.style != "guide"))
    # In one chart, bands would hide each other, and neither bounds nor exact curves have markers.
    needs_panels = any(
        line.style in ("runs", "bounds", "exact") or (line.style == "fit" and line.low)
        for line in spec.lines
    )
    if needs_panels and len(labels) > 1:
        _draw_panels(canvas, spec, labels)
    elif any(len(line.x) for line in spec.lines):  # an empty axis cannot be logarithmic
        _draw_chart(canvas, spec, labels)
    return canvas


def render_figure(spec: Figure, formats: Sequence[str]) -> list[bytes]:
    """Return the file of `spec` in each of `formats`, which are "svg" and "pdf"."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        canvas, files = _draw_figure(spec), []
        for name in formats:
            metadata = dict.fromkeys(_OMITTED_METADATA[name])
            canvas.savefig(file := io.BytesIO(), format=name, metadata=metadata)
            canvas.set_layout_engine(None)  # the layout takes most of the time, and stays valid
            files.append(file.getvalue())
    return files


def render_svg(spec: Figure) -> bytes:
    return render_figure(spec, ["svg"])[0]
