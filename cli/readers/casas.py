"""Reads CASAS event files, whose lines have a date, a time, a sensor, a message and a label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import itemgetter
import re

from visitor_detection.engine.config import Layout
from visitor_detection.engine.intervals import clip_intervals
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.units import Interval

from ..errors import InputError, format_value, format_values
from .table import DELIMITER, FIELD, LINE_START, TIMESTAMP, LogFile
from .timestamps import TimestampParser

VISIT_LABEL = "Entertain_Guests"
_ENTRANCE_SENSOR = "outsidedoor"
_MOTION_SUFFIX = ".motion"
_MAX_LISTED_SENSORS = 60
_MESSAGES = {
    **dict.fromkeys(("ON", "PRESENT"), ("motion", True)),
    **dict.fromkeys(("OFF", "ABSENT"), ("motion", False)),
    "OPEN": ("contact", True),
    **dict.fromkeys(("CLOSE", "CLOSED"), ("contact", False)),
}
_LOCATION = rf"(?:{FIELD}{DELIMITER}{FIELD}{DELIMITER})??"
"""Some releases have a room and a position between the sensor and its message."""
_LABEL_MARKER = re.compile(r'(\w++)[\s,;"=]++(begin|end)\b', re.IGNORECASE)


class CasasFile(LogFile):
    """Yields rows of timestamp, sensor, message and raw line, without the numeric measurements."""

    line_pattern = re.compile(
        rf"{LINE_START}{TIMESTAMP}{DELIMITER}({FIELD}){DELIMITER}"
        rf"(?:{_LOCATION}({'|'.join(_MESSAGES)})\b|{_LOCATION}([-+]?\d|OK\b)|{FIELD})",
        re.IGNORECASE,
    )
    line_description = "a date, time, sensor and message"

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        for match in self.iter_matches():
            date, time, sensor, message, measurement = match.groups()
            if not measurement:
                yield f"{date} {time}", sensor.lower(), (message or "").upper(), match.string

    def infer_sensors(self) -> tuple[dict[str, list[str]], list[str]]:
        """Return the rooms and doors of a file whose sensors are named after their rooms.

        Raises InputError for the releases with numbered sensors, which need a room map.
        """
        sensors = dict.fromkeys(
            (sensor, _MESSAGES[message][0]) for _, sensor, message, _ in self if message
        )
        motion = sorted(sensor for sensor, kind in sensors if kind == "motion")
        contacts = sorted(sensor for sensor, kind in sensors if kind == "contact")
        if _ENTRANCE_SENSOR not in (*motion, *contacts):
            raise InputError(
                f"{self.path} is a CASAS event file, and needs --rooms FILE: a home.json with the "
                f"time zone, rooms and doors. Motion sensors: {_format_sensors(motion)}. "
                f"Contacts: {_format_sensors(contacts)}"
            )
        rooms = {sensor: [sensor + _MOTION_SUFFIX * (sensor in contacts)] for sensor in motion}
        return rooms, [_ENTRANCE_SENSOR] * (_ENTRANCE_SENSOR in contacts)

    def read_changes(
        self, timestamps: TimestampParser, layout: Layout, notes: list[str]
    ) -> dict[str, list[Change]]:
        """Return the changes of each source in `layout`.

        The CSV release uses one name for a door contact and the motion sensor next to it.
        """
        mapped_sensors = {key.removesuffix(_MOTION_SUFFIX) for key in layout.sources}
        unmapped_sensors = set()
        events: dict[tuple[str, str], list[tuple[float, bool]]] = defaultdict(list)
        for timestamp, sensor, message, line in self:
            if sensor not in mapped_sensors:
                if message:
                    unmapped_sensors.add(sensor)
            elif not message:
                self.skip_line(
                    f"{format_value(line.strip())} has no message such as ON, OFF, OPEN or CLOSE"
                )
            else:
                kind, is_on = _MESSAGES[message]
                try:
                    events[sensor, kind].append((timestamps.parse(timestamp), is_on))
                except InputError as error:
                    self.skip_line(error)
        notes += self.check_invalid_lines()
        if unmapped_sensors:
            notes.append(f"Not in the room map, so left out: {_format_sensors(unmapped_sensors)}.")
        histories: dict[str, list[Change]] = {}
        for key in layout.sources:
            sensor = key.removesuffix(_MOTION_SUFFIX)
            kinds = ("contact", "motion") if key in layout.doors else ("motion", "contact")
            if rows := events[sensor, kinds[0]] or events[sensor, kinds[1]]:
                histories[key] = [(time, key, is_on) for time, is_on in rows]
        return histories

    def read_visits(self, timestamps: TimestampParser, notes: list[str]) -> list[Interval] | None:
        """Return the intervals labelled `VISIT_LABEL`, or None if no activity is labelled."""
        markers: dict[tuple[float, str], int] = {}
        unmarked_times: set[float] = set()
        has_labels = False
        for match in self.iter_matches():
            labels = match.string[match.end() :].lower()
            line_markers = _LABEL_MARKER.findall(labels)
            has_labels = has_labels or bool(line_markers)
            if VISIT_LABEL.lower() in labels:
                time = timestamps.parse(f"{match[1]} {match[2]}")
                unmarked_times.add(time)
                for activity, marker in line_markers:
                    if activity == VISIT_LABEL.lower():
                        markers[time, marker] = self.line_number
        if not has_labels:
            return None
        visits, unpaired_lines = _pair_markers(markers)
        unmarked_times -= {time for time, _ in markers}
        if unpaired_lines:
            notes.append(
                f"Left out {len(unpaired_lines)} of the {VISIT_LABEL} labels in {self.path.name}, "
                f"first line {min(unpaired_lines)}: they do not form a pair of begin and end."
            )
        if count := sum(not clip_intervals(visits, time, time) for time in unmarked_times):
            notes.append(
                f"Left out {count} of the {VISIT_LABEL} labels in {self.path.name}: "
                "they are not between a begin and an end."
            )
        return [(start, end) for start, end in visits if start < end]


def _pair_markers(markers: dict[tuple[float, str], int]) -> tuple[list[Interval], list[int]]:
    """Pair each begin with an end that directly follows it. `markers` has the line numbers.

    Returns the intervals, and the line numbers of the other markers.
    """
    intervals = []
    unpaired = dict(markers)
    for first, second in pairwise(sorted(markers, key=itemgetter(0))):
        if (first[1], second[1]) == ("begin", "end"):
            intervals.append((first[0], second[0]))
            del unpaired[first], unpaired[second]
    return intervals, list(unpaired.values())


def _format_sensors(sensors: Iterable[str]) -> str:
    return format_values(sorted(sensors)[:_MAX_LISTED_SENSORS]) or "none"
