"""Plots a method's scores and thresholds, with the door openings and the visits."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
import math
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from visitor_detection.engine.detectors import Method
from visitor_detection.engine.detectors.baselines.windows import ScoredWindow
from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.intervals import clip_intervals
from visitor_detection.engine.units import HOUR, MINUTE, Interval

from .errors import InputError
from .home import Home
from .published import MEASURES
from .replay import Replay

_SCORE_NAMES = {
    Method.AUTO: "Probability of a visitor",
    Method.SHEN: "Shannon entropy (bits)",
    Method.PEREN: "Permutation entropy",
    Method.MPE: "Multiscale permutation entropy",
    Method.MOBILITY: "Room changes",
    Method.SVM: "SVM decision value",
    Method.MMPP: "Filtered probability of a visitor",
}


@dataclass(frozen=True)
class _TimeAxis:
    """Consecutive local days, with x in wall-clock hours since the first midnight."""

    days: list[date]
    time_zone: tzinfo

    @property
    def _origin(self) -> datetime:
        return datetime.combine(self.days[0], time(), self.time_zone)

    @property
    def bounds(self) -> Interval:
        return self._origin.timestamp(), (self._origin + timedelta(len(self.days))).timestamp()

    def convert_time(self, timestamp: float) -> float:
        local = datetime.fromtimestamp(timestamp, self.time_zone)
        return (local - self._origin).total_seconds() / HOUR

    def set_ticks(self, axes: Axes) -> None:
        hours = range(0, 24 * len(self.days), 2 if len(self.days) == 1 else 6)
        labels = [
            str(hour % 24) if hour % 24 else f"0\n{self.days[hour // 24]:%a %Y-%m-%d}"
            for hour in hours
        ]
        axes.set_xticks(hours, labels)
        axes.set(xlim=(0, 24 * len(self.days)), xlabel=f"Hour of the day ({self.time_zone})")


def select_days(home: Home, first_day: date | None, day_count: int) -> list[date]:
    """Return up to `day_count` days of the history from `first_day`, by default the last ones."""
    start_date, end_date = (
        datetime.fromtimestamp(home.changes[index][0], home.layout.time_zone).date()
        for index in (0, -1)
    )
    first_day = first_day or max(start_date, end_date - timedelta(day_count - 1))
    if not start_date <= first_day <= end_date:
        raise InputError(
            f"{first_day} is outside the history, which runs from {start_date} to {end_date}"
        )
    day_count = min(day_count, (end_date - first_day).days + 1)
    return [first_day + timedelta(offset) for offset in range(day_count)]


def create_figure(path: Path) -> Figure:
    """Return an empty figure. Raises InputError if `path` has no supported image suffix."""
    figure = Figure(layout="constrained")
    if path.suffix.lower()[1:] not in figure.canvas.get_supported_filetypes():
        raise InputError(f"cannot draw to {path}; end its name in .png, .svg or .pdf")
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    """Add one legend for all axes, and write the file."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(path, dpi=110)


def draw_days(
    figure: Figure, result: Replay, ground_truth: list[Interval], days: list[date]
) -> None:
    """Draw the method's score with one row for each day."""
    zone = result.layout.time_zone
    score_name = _SCORE_NAMES[result.settings.method]
    figure.set_size_inches(12, 1.4 * len(days) + 1.5)
    rows = figure.subplots(len(days), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, day in zip(rows, days, strict=True):
        axis = _TimeAxis([day], zone)
        _draw_scores(axes, axis, result.scores, score_name)
        _draw_door_openings(axes, axis, result)
        _draw_intervals(axes, axis, result, ground_truth)
        axes.set_ylabel(day.strftime("%a\n%Y-%m-%d"), rotation=0, ha="right", va="center")
    _set_score_limits(rows[0], result.settings.method)
    rows[0].set(xlim=(0, 24), xticks=range(0, 25, 2))
    rows[-1].set_xlabel(f"Hour of the day ({zone})")
    figure.suptitle(f"{score_name}, and the visits that {result.method} found")


def draw_methods(
    figure: Figure, results: list[Replay], ground_truth: list[Interval], days: list[date]
) -> None:
    """Draw the score and the visits with one row for each method."""
    axis = _TimeAxis(days, results[0].layout.time_zone)
    figure.set_size_inches(14, 1.7 * len(results) + 1.5)
    rows = figure.subplots(len(results), sharex=True, squeeze=False)[:, 0]
    for axes, result in zip(rows, results, strict=True):
        method = result.settings.method
        _draw_scores(axes, axis, result.scores, "Score")
        _draw_door_openings(axes, axis, result)
        _draw_intervals(axes, axis, result, ground_truth)
        _set_score_limits(axes, method)
        axes.set_title(f"{result.method}: {_SCORE_NAMES[method]}", loc="left", fontsize="medium")
    axis.set_ticks(rows[-1])
    figure.suptitle("The methods on the same days")


def draw_measures(
    figure: Figure,
    result: Replay,
    ground_truth: list[Interval],
    days: list[date],
    room_codes: dict[int, int],
) -> None:
    """Draw the room code of each minute, and below it one row for each measure."""
    axis = _TimeAxis(days, result.layout.time_zone)
    rooms = result.layout.rooms
    heights = [max(2, 0.22 * len(rooms)), *[1.5] * len(MEASURES)]
    figure.set_size_inches(14, sum(heights) + 1.5)
    code_axes, *rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    minutes = range(int(axis.bounds[0]), int(axis.bounds[1]), MINUTE)
    codes = [room_codes.get(minute, math.nan) for minute in minutes]
    positions = list(map(axis.convert_time, minutes))
    code_axes.step(positions, codes, where="post", color="#333333", linewidth=0.5)
    labels = [f"{room.name[:30]} {room.code}" for room in rooms]
    code_axes.set_yticks([room.code for room in rooms], labels, parse_math=False)
    code_axes.set_ylim(-0.12 * rooms[-1].code, 1.15 * rooms[-1].code + 0.5)
    code_axes.set_title("Room code of each minute", loc="left", fontsize="medium")
    _draw_door_openings(code_axes, axis, result)
    for axes, measure in zip(rows, MEASURES, strict=True):
        is_selected = measure is result.settings.method
        scores = result.scores if is_selected else result.get_hourly_scores(measure)
        _draw_scores(axes, axis, scores, "Measure")
        _set_score_limits(axes, measure)
        axes.set_title(_SCORE_NAMES[measure], loc="left", fontsize="medium")
    for axes in (code_axes, *rows):
        _draw_intervals(axes, axis, result, ground_truth)
    axis.set_ticks(rows[-1])
    figure.suptitle(f"The measures, and the visits that {result.method} found")


def _set_score_limits(axes: Axes, method: Method) -> None:
    """Set the y range, with margins for the actual visits below and the door openings above."""
    bottom, top = axes.get_ylim()
    if method is not Method.SVM:
        bottom = 0
        top = max(top, 0.5) if method in MEASURES else 1
    axes.set_ylim(bottom - 0.16 * (top - bottom), top + 0.15 * (top - bottom))


def _draw_scores(axes: Axes, axis: _TimeAxis, scores: list[ScoredWindow], label: str) -> None:
    """Draw the values and thresholds as steps, with a break wherever a window is missing."""
    axis_start, axis_end = axis.bounds
    points: list[tuple[float, float, float]] = []
    previous_end = None
    for start, end, value, threshold in scores:
        if start < axis_end and end > axis_start:
            if start != previous_end:
                points.append((math.nan, math.nan, math.nan))
            limit = math.nan if threshold is None else threshold
            points += [(axis.convert_time(edge), value, limit) for edge in (start, end)]
            previous_end = end
    if points:
        positions, values, thresholds = zip(*points, strict=True)
        axes.plot(positions, values, color="#0072b2", linewidth=1.2, label=label)
        if not all(map(math.isnan, thresholds)):
            axes.plot(positions, thresholds, "--", color="#d55e00", linewidth=1, label="Threshold")


def _draw_door_openings(axes: Axes, axis: _TimeAxis, result: Replay) -> None:
    start, end = axis.bounds
    if positions := [
        axis.convert_time(item) for item in result.door_openings if start <= item < end
    ]:
        heights = [0.94] * len(positions)
        transform = axes.get_xaxis_transform()
        axes.plot(positions, heights, "kv", ms=5, transform=transform, label="Door opening")


def _draw_intervals(
    axes: Axes, axis: _TimeAxis, result: Replay, ground_truth: list[Interval]
) -> None:
    """Shade the detected and actual visits, and the times without detection."""

    def shade_intervals(intervals: list[Interval], label: str, color: str, **style: Any) -> None:
        for interval in clip_intervals(intervals, *axis.bounds):
            start, end = map(axis.convert_time, interval)
            axes.axvspan(start, end, label=label, facecolor=color, **style)

    statuses = result.status_intervals
    missing_data = [(0, result.start), *result.missing_data, (result.end, math.inf)]
    shade_intervals(result.visit_intervals, "Visit found", "#fbdf9d", edgecolor="white", lw=0.3)
    shade_intervals(ground_truth, "Real visit", "#009e73", ymax=0.07)
    shade_intervals(statuses[EngineStatus.TRAINING], "Learning", "#eaf2f8", zorder=0)
    shade_intervals(missing_data, "No data", "#dddddd", zorder=0)
    shade_intervals(
        statuses[EngineStatus.EXTRA_RESIDENTS], "More residents than stated", "#eadcf0", zorder=0
    )
    axes.grid(axis="x", alpha=0.3)
