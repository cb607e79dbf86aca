"""Reads the sensor files of the UCI ADL data set, such as OrdonezA_Sensors.txt."""

from collections import defaultdict
from collections.abc import Iterator
import re

from visitor_detection.engine.config import Layout
from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.units import Interval

from ..errors import InputError, format_values
from .table import DELIMITER, FIELD, LINE_START, TIMESTAMP, LogFile
from .timestamps import TimestampParser

_ENTRANCE_SENSOR = "maindoor"
_MIN_ACTIVATION_SECONDS = 1
"""Timestamps have a resolution of one second, so a short activation ends at its start."""


class UciFile(LogFile):
    """Yields rows of start, end and sensor key. The key is `<place>.<location>`."""

    line_pattern = re.compile(
        rf"{LINE_START}{TIMESTAMP}{DELIMITER}{TIMESTAMP}"
        rf"{DELIMITER}({FIELD}){DELIMITER}{FIELD}{DELIMITER}({FIELD})",
        re.IGNORECASE,
    )
    line_description = "a start time, end time, location, type and place"

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        for match in self.iter_matches():
            start_date, start_time, end_date, end_time, location, place = match.groups()
            key = f"{place}.{location}".lower()
            yield f"{start_date} {start_time}", f"{end_date} {end_time}", key

    def infer_sensors(self) -> tuple[dict[str, list[str]], list[str]]:
        """Return one room per value of the Place column, and the entrance doors."""
        rooms: dict[str, list[str]] = defaultdict(list)
        doors: list[str] = []
        for key in sorted({key for _, _, key in self}):
            place, _, location = key.partition(".")
            (doors if location == _ENTRANCE_SENSOR else rooms[place]).append(key)
        return rooms, doors

    def read_changes(
        self, timestamps: TimestampParser, layout: Layout, notes: list[str]
    ) -> dict[str, list[Change]]:
        """Return the changes of each source in `layout`. Overlapping activations are merged."""
        activations: dict[str, list[Interval]] = defaultdict(list)
        for start_cell, end_cell, key in self:
            try:
                start, end = timestamps.parse_interval(start_cell, end_cell)
            except InputError as error:
                self.skip_line(error)
            else:
                activations[key].append((start, max(end, start + _MIN_ACTIVATION_SECONDS)))
        notes += self.check_invalid_lines()
        if unmapped := sorted(activations.keys() - layout.sources):
            notes.append(f"Not in the room map, so left out: {format_values(unmapped)}.")
        return {
            key: [
                change
                for start, end in merge_intervals(intervals)
                for change in ((start, key, True), (end, key, False))
            ]
            for key, intervals in activations.items()
            if key not in unmapped
        }
