"""Reads the files that list intervals: diary.csv, visits.csv, plans.csv and answers.csv."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from visitor_detection.engine.editor import MAX_ADDED_VISIT_DURATION
from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.planned_visits.models import MAX_PLANNED_DURATION
from visitor_detection.engine.units import DAY, Interval

from ..errors import InputError, format_value
from .casas import CasasFile
from .table import Table
from .timestamps import TimeOptions, TimestampParser

MAX_MEGABYTES = 5
MAX_VISITS = 5000
MAX_PLANS_PER_DAY = 48
_ANSWER_VALUES = {
    **dict.fromkeys(("yes", "y", "true", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}


class Answer(NamedTuple):
    """The user's answer to whether a visitor was present in an interval."""

    start: float
    end: float
    is_visit: bool


@dataclass(frozen=True)
class IntervalReader:
    """Reads the intervals that overlap `history`, in order, and appends to `notes`."""

    history: Interval
    time_zone: tzinfo
    options: TimeOptions
    notes: list[str]

    def read_visits(self, path: Path) -> list[Interval]:
        """Read a list of visits. Overlapping rows are merged."""
        visits = merge_intervals(self._select_in_history(path, self._read_rows(path)))
        self._check_durations(path, visits, MAX_ADDED_VISIT_DURATION)
        return visits

    def read_labels(self, file: CasasFile) -> list[Interval] | None:
        """Read the visit labels of a CASAS file. Return None if it has no activity labels."""
        timestamps = TimestampParser(file, self.options, self.time_zone, is_history=True)
        if (visits := file.read_visits(timestamps, self.notes)) is None:
            return None
        return merge_intervals(self._select_in_history(file.path, visits))

    def read_plans(self, path: Path) -> list[Interval]:
        """Read a list of planned visits. They may overlap."""
        plans = self._select_in_history(path, self._read_rows(path))
        self._check_durations(path, plans, MAX_PLANNED_DURATION)
        for earlier, later in zip(plans, plans[MAX_PLANS_PER_DAY:], strict=False):
            if later[0] - earlier[0] < DAY:
                raise InputError(
                    f"{path} has more planned visits in a day than the limit of {MAX_PLANS_PER_DAY}"
                )
        return plans

    def read_answers(self, path: Path) -> list[Answer]:
        """Read a list of answers. Rows with an empty `visit` cell are unanswered questions."""
        rows = self._read_rows(path, has_answers=True)
        intervals = self._select_in_history(path, rows)
        self._check_durations(path, intervals, MAX_ADDED_VISIT_DURATION)
        return [Answer(*interval, rows[interval]) for interval in intervals]

    def _read_rows(self, path: Path, *, has_answers: bool = False) -> dict[Interval, bool]:
        """Return the distinct intervals, each with its answer, or True without `has_answers`."""
        table = Table(path, ("start", "end", *("visit",) * has_answers), MAX_MEGABYTES)
        timestamps = TimestampParser(table, self.options, self.time_zone)
        rows: dict[Interval, bool] = {}
        unanswered_count = 0
        for cells in table:
            text = cells[2].strip().lower() if has_answers else "yes"
            if table.is_blank_or_header(cells):
                continue
            if not text:
                unanswered_count += 1
                continue
            interval = timestamps.parse_interval(*cells[:2])
            if (answer := _ANSWER_VALUES.get(text)) is None:
                raise table.create_error(f"visit must be yes or no, not {format_value(cells[2])}")
            if rows.setdefault(interval, answer) != answer:
                raise table.create_error("an earlier row has the opposite answer for this interval")
            if len(rows) > MAX_VISITS:
                raise table.create_error(f"more visits than the limit of {MAX_VISITS}")
        if unanswered_count:
            self.notes.append(
                f"Left out {unanswered_count} of the rows in {path.name}: their visit is empty."
            )
        timestamps.check_precision()
        self.notes.extend(timestamps.get_notes())
        return rows

    def _select_in_history(self, path: Path, intervals: Iterable[Interval]) -> list[Interval]:
        intervals = sorted(intervals)
        history_start, history_end = self.history
        selected = [item for item in intervals if item[0] < history_end and item[1] > history_start]
        if count := len(intervals) - len(selected):
            self.notes.append(
                f"Left out {count} of the visits in {path.name}: they are outside the history."
            )
        return selected

    def _check_durations(self, path: Path, intervals: list[Interval], max_duration: float) -> None:
        for start, end in intervals:
            if end - start > max_duration:
                date = datetime.fromtimestamp(start, self.time_zone).date()
                raise InputError(
                    f"{path}: the visit of {date} "
                    f"lasts longer than the limit of {max_duration // DAY} days"
                )
