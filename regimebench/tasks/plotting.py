"""Draws charts with Matplotlib, which is imported only by whoever makes the figure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array
from regimebench.tasks import palette
from regimebench.tasks.charts import (
    Axis,
    Band,
    Chart,
    HeatMap,
    Line,
    Mark,
    NamedPoints,
    Points,
    Rule,
    Steps,
    groups,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH, _ROW, _SMALL_ROW = 10, 2.7, 2.1
_SMALL_COLUMNS = 4
# A long name keeps this many characters at each end, and each gets this many inches of height.
_NAME_END, _NAME_HEIGHT = 20, 0.2
# Matplotlib overflows when it scales larger values.
_HUGE = 1e150


def _finite(values: ArrayLike) -> Array:
    return np.where(np.isfinite(values), np.clip(values, -_HUGE, _HUGE), np.nan)


def _points(axes: "Axes", mark: Points, style: dict[str, Any]) -> None:
    y, true = _finite(mark.y), mark.role == "truth"
    x = np.broadcast_to(_finite(mark.x), y.shape)
    if mark.symbol == "dot":
        # A run that has come to rest is a single dot, which must still show.
        distinct = len(np.unique(np.stack([x.ravel(), y.ravel()]), axis=1).T)
        size = 2.5 if distinct > 2000 else 4 if distinct > 8 else 9
        style |= {"marker": ".", "ms": size, "mew": 0, "rasterized": y.size > 1000}
    else:
        style |= {"marker": "s" if mark.symbol == "square" else "o", "ms": 4}
        style |= {"ms": 9, "fillstyle": "none", "color": "black"} if true else {}
    axes.plot(x.ravel(), y.ravel(), ls="", **style)


def _shortened(name: str) -> str:
    return name if len(name) <= 2 * _NAME_END else f"{name[:_NAME_END]}…{name[1 - _NAME_END :]}"


def _spread(heights: Array, gap: float) -> Array:
    """Rising `heights`, moved to lie between 0 and 1 and at least `gap` apart."""
    below = gap * (np.arange(len(heights)) + 0.5)
    slack = np.clip(heights - below, 0, max(0, 1 - gap * len(heights)))
    raised, lowered = np.maximum.accumulate(slack), np.minimum.accumulate(slack[::-1])[::-1]
    return np.asarray(below + (raised + lowered) / 2)


def _named_points(axes: "Axes", mark: NamedPoints, color: str) -> None:
    """The names stand in a column beside the axes, each as near its point's height as it can."""
    x, y = _finite(mark.x), _finite(mark.y)
    order, (low, high) = np.lexsort((x, y)), axes.get_ylim()
    line = min(_NAME_HEIGHT / axes.figure.bbox.height * axes.figure.dpi, 1 / max(1, len(x)))
    for k, height in zip(order, _spread((y[order] - low) / (high - low), line), strict=True):
        marker, shade = ("s", palette.ACCENT) if mark.stand_out[k] else ("o", color)
        axes.plot(x[k], y[k], marker, color=shade, ms=5, clip_on=False, zorder=4)
        axes.annotate(
            _shortened(mark.names[k]),
            (x[k], y[k]),
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            arrowprops={"arrowstyle": "-", "color": "#BBBBBB", "lw": 0.5, "relpos": (0, 0.5)},
            annotation_clip=False,
            parse_math=False,
        )


def _heat_map(axes: "Axes", mark: HeatMap, tag: str | None) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    assert mark.scale.limits is not None
    low, high = mark.scale.limits
    colors = LinearSegmentedColormap.from_list("", palette.shades(low, high))
    image = axes.imshow(
        np.clip(_finite(mark.values), low, high),
        colors.with_extremes(bad=palette.TRUTH),
        aspect="auto",
        interpolation="nearest",
        vmin=low,
        vmax=high,
        origin="lower",
        extent=(*mark.x, *mark.y),
        gid=tag,
    )
    axes.figure.colorbar(image, ax=axes, pad=0.02).set_label(mark.scale.label, parse_math=False)


def _mark(axes: "Axes", mark: Mark, style: dict[str, Any]) -> None:
    true = mark.role == "truth"
    match mark:
        case Line():
            members = np.atleast_2d(_finite(mark.y))
            style |= {"lw": 2.2 if true else 1.1, "ls": "--" if mark.role == "guide" else "-"}
            for k, y in enumerate(members):
                first = style if k == 0 else style | {"label": None}
                axes.plot(_finite(mark.x), y, alpha=len(members) ** -0.4, **first)
        case Points():
            _points(axes, mark, style)
        case NamedPoints():
            _named_points(axes, mark, style["color"])
        case Steps():
            style |= {"fill": True, "alpha": 0.6, "lw": 0} if true else {"lw": 1.2}
            axes.stairs(_finite(mark.heights), _finite(mark.edges), **style)
        case Band():
            x, low, high = map(_finite, (mark.x, mark.low, mark.high))
            axes.fill_between(x, low, high, alpha=0.2, lw=0, **style)
        case Rule() if np.isfinite(mark.value):
            (axes.axvline if mark.axis == "x" else axes.axhline)(mark.value, ls="--", lw=1, **style)
        case HeatMap():
            _heat_map(axes, mark, style["gid"])


def _entry(mark: Mark, model: str) -> str | None:
    if mark.label is None:
        return None
    name = {"model": model, "truth": "truth", "guide": ""}[mark.role]
    return ": ".join(filter(None, [name, mark.label])) or None


def _limits(axis: Axis, before: tuple[float, float] | None) -> tuple[float, float] | None:
    """The axis's own, widened to those that an earlier model needed."""
    if axis.limits is None:
        return None
    ends = np.clip([*axis.limits, *(before or ())], -_HUGE, _HUGE)
    return float(ends.min()), float(ends.max())


def plot(axes: "Axes", chart: Chart, label: str = "model", color: str = palette.MODEL) -> None:
    """Add a chart's model to `axes`, with the truth and the guides if they are not there yet."""
    tag = f"truth of {chart.title}"
    again = any(artist.get_gid() == tag for artist in axes.get_children())
    for name, axis, ends in ("x", chart.x, axes.get_xlim), ("y", chart.y, axes.get_ylim):
        limits = _limits(axis, ends() if again else None)
        axes.set(**({f"{name}scale": "log"} if axis.log else {}))
        axes.set(**({f"{name}lim": limits} if limits else {}))
    for mark in chart.marks:
        if mark.role == "model" or not again:
            shade = {"model": color, "truth": palette.TRUTH, "guide": palette.INK}[mark.role]
            gid = None if mark.role == "model" else tag
            _mark(axes, mark, {"color": shade, "label": _entry(mark, label), "gid": gid})
    if chart.missing:
        axes.plot([], [], color=color, lw=1.1, label=f"{label}: {chart.missing}")
    axes.set_xlabel(chart.x.label, parse_math=False)
    axes.set_ylabel(chart.y.label, parse_math=False)
    axes.set_title(axes.get_title() or chart.title, parse_math=False)


def _panels(chart: Chart) -> Iterator[Chart]:
    """The chart itself, or the model's half and the truth's."""
    if not chart.apart:
        yield chart
        return
    for role in "model", "truth":
        marks = [mark for mark in chart.marks if mark.role in (role, "guide")]
        missing = chart.missing * (role == "model")
        if missing or any(mark.role == role for mark in marks):
            yield replace(chart, title=f"{chart.title}: {role}", marks=marks, missing=missing)


def _rows(charts: Iterable[Chart]) -> list[tuple[int, list[Chart]]]:
    """Each row's number of columns, and its charts."""
    rows: list[tuple[int, list[Chart]]] = []
    for group in groups(charts):
        for chart in group:
            columns = 1 if chart.wide else _SMALL_COLUMNS if len(group) > 2 else 2
            if not rows or rows[-1][0] != columns or len(rows[-1][1]) == columns:
                rows.append((columns, []))
            rows[-1][1].append(chart)
    return rows


def _legend(axes: "Axes", shown: set[str], above: bool) -> Iterable[str]:
    """Names what no earlier panel has `shown`: in this one, or else `above` all of them."""
    entries = zip(*axes.get_legend_handles_labels(), strict=True)
    if new := {label: handle for handle, label in entries if label not in shown}:
        place: dict[str, Any] = {"loc": "outside upper center", "ncols": 6} if above else {}
        owner = axes.figure if above else axes
        legend = owner.legend(new.values(), new.keys(), fontsize="small", edgecolor="none", **place)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return new


def _pin_title(axes: "Axes") -> None:
    """Spare Matplotlib a slow search for its place, unless a factor such as 1e-8 is in the way."""
    formatter = axes.yaxis.get_major_formatter()
    formatter.set_locs(axes.yaxis.get_majorticklocs().tolist())
    if not formatter.get_offset():
        axes.set_title(axes.get_title(), y=1, parse_math=False)


def draw(figure: "Figure", charts: Sequence[Chart]) -> None:
    """Fill an empty figure with all of a run's charts."""
    if not (rows := _rows(charts)):
        return
    heights = [_SMALL_ROW if columns == _SMALL_COLUMNS else _ROW for columns, _ in rows]
    figure.set_size_inches(_WIDTH, sum(heights))
    grid = figure.add_gridspec(len(rows), _SMALL_COLUMNS, height_ratios=heights)
    shown: set[str] = set()
    one_group = len(groups(charts)) == 1 and len(charts) > 2
    for row, (columns, members) in enumerate(rows):
        panels = [panel for chart in members for panel in _panels(chart)]
        span = _SMALL_COLUMNS // max(len(panels), 1, columns * (len(rows) > 1))
        axes: Axes | None = None
        for k, panel in enumerate(panels):
            shared = axes if panel.apart else None
            place = grid[row, k * span : (k + 1) * span]
            axes = figure.add_subplot(place, sharex=shared, sharey=shared)
            plot(axes, panel)
            _pin_title(axes)
            # Every panel says why it lacks the model, and the title of a half says whose it is.
            shown.discard(f"model: {panel.missing}")
            known = shown | {"model", "truth"} if panel.apart else shown
            shown.update(_legend(axes, known, one_group and not shown))
