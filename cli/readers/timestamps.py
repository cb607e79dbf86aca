"""Parses the timestamp formats of Home Assistant, spreadsheets and manual entry."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import StrEnum
import re
from typing import NamedTuple

from visitor_detection.engine.units import DAY, HOUR, Interval

from ..errors import InputError, format_value
from .table import RowReader

MIN_TIMESTAMP = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
MAX_TIMESTAMP = datetime(2100, 1, 1, tzinfo=UTC).timestamp()
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_MIN_SERIAL_LENGTH = len("46174.12345")
"""A spreadsheet serial date needs five decimals to resolve seconds."""
_NUMBER = re.compile(r"(?P<days>\d{5}[.,]\d+|\d{5})|(?P<seconds>\d{9,10}(?:[.,]\d+)?)")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?")
_LOCALIZED = re.compile(
    r"(?P<left>\d{1,4})(?P<separator>[-/.])(?P<middle>\d\d?)(?P=separator)(?P<right>\d{1,4})"
    r"(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<meridiem>[AP]M)?\s*(?P<offset>Z|UTC|[-+]\d\d(?::?\d\d)?)?"
)


class DateOrder(StrEnum):
    """The field order of a date such as 01/02/2026."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class TimeOptions(NamedTuple):
    """The user's options for timestamps that are ambiguous."""

    date_order: DateOrder | None = None
    time_zone: tzinfo | None = None
    """The zone of timestamps without an offset."""


class TimestampParser:
    """Parses the timestamps of one file."""

    def __init__(
        self,
        reader: RowReader,
        options: TimeOptions,
        default_time_zone: tzinfo,
        *,
        is_history: bool = False,
    ) -> None:
        """With `is_history`, seconds are required and ambiguous local times are tolerated."""
        self._reader = reader
        self._time_zone = options.time_zone or default_time_zone
        self._date_order = options.date_order
        self._is_history = is_history
        self._has_naive_timestamps = False
        self._longest_serial = ""
        self.ambiguous_intervals: set[Interval] = set()
        """The hours around each daylight saving transition that has naive timestamps."""

    def parse(self, cell: str) -> float:
        """Return `cell` as Unix seconds. Raises InputError."""
        try:
            value = self._parse_datetime(cell.strip().upper())
            timestamp = (value if value.tzinfo else self._attach_time_zone(value)).timestamp()
        except (ValueError, OverflowError) as error:
            raise self._reader.create_error(
                f"cannot read the time {format_value(cell)}: {error}"
            ) from None
        if not MIN_TIMESTAMP <= timestamp < MAX_TIMESTAMP:
            raise self._reader.create_error(
                f"the time {format_value(cell)} is not in the years 2000 to 2099"
            )
        return timestamp

    def parse_interval(self, start_cell: str, end_cell: str) -> Interval:
        """Return the interval between two cells. Raises InputError if it is reversed or empty."""
        start = self.parse(start_cell)
        end = self.parse(end_cell)
        # A sensor can switch on and off within the one-second resolution of a history.
        if end < start or (end == start and not self._is_history):
            raise self._reader.create_error(
                f"the end {format_value(end_cell)} "
                f"is not after the start {format_value(start_cell)}"
            )
        return start, end

    def get_notes(self) -> list[str]:
        """Return notes on the assumptions made so far."""
        name = self._reader.path.name
        zone = self._time_zone
        notes = [f"Times without an offset in {name} are read as {zone}; --times-in sets that."]
        return notes * self._has_naive_timestamps + [
            f"The clocks changed on {datetime.fromtimestamp(end, zone):%Y-%m-%d}, so the times in "
            f"{name} are ambiguous for two hours. They count as no data."
            for _, end in sorted(self.ambiguous_intervals)
        ]

    def check_precision(self) -> None:
        """Raise InputError if a spreadsheet rounded every serial date. Call after the last row."""
        if 0 < len(self._longest_serial) < _MIN_SERIAL_LENGTH:
            raise InputError(
                f"{self._reader.path}: times such as {format_value(self._longest_serial)} have "
                "lost their seconds. Use the original export, or show more decimals"
            )

    def _parse_datetime(self, text: str) -> datetime:
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        if match := _NUMBER.fullmatch(text):
            value = float(text.replace(",", "."))
            if match["seconds"]:
                return datetime.fromtimestamp(value, UTC)
            self._longest_serial = max(self._longest_serial, text, key=len)
            return _SPREADSHEET_EPOCH + timedelta(milliseconds=round(value * (DAY * 1000)))
        if (match := _LOCALIZED.fullmatch(text)) is None:
            raise ValueError("it needs a date and a time of day, such as 2026-06-01T09:30:00Z")
        if self._is_history and not match["second"]:
            raise ValueError("its seconds are lost. Use the original export, or show the seconds")
        hour = int(match["hour"])
        if match["meridiem"] and hour <= 12:
            hour = hour % 12 + (12 if match["meridiem"] == "PM" else 0)
        offset = (match["offset"] or "").replace("UTC", "Z")
        time_of_day = f"{hour:02}:{match['minute']}:{match['second'] or '00'}{offset}"
        return datetime.fromisoformat(f"{self._parse_date(match)}T{time_of_day}")

    def _parse_date(self, match: re.Match[str]) -> date:
        left, middle, right = map(int, match.group("left", "middle", "right"))
        if len(match["left"]) == 4:
            return date(left, middle, right)
        # Dates that are separated by dots are day-first in every locale.
        if self._date_order is None and match["separator"] != ".":
            self._date_order = self._detect_date_order()
        year = right if right > 99 else 2000 + right
        if self._date_order == DateOrder.MONTH_FIRST:
            return date(year, left, middle)
        return date(year, middle, left)

    def _detect_date_order(self) -> DateOrder:
        """Return the order of the first date in the file that has a day above 12."""
        for cells in self._reader.copy():
            for cell in cells:
                match = _LOCALIZED.fullmatch(cell.strip().upper())
                if match and len(match["left"]) <= 2:
                    if int(match["left"]) > 12:
                        return DateOrder.DAY_FIRST
                    if int(match["middle"]) > 12:
                        return DateOrder.MONTH_FIRST
        raise ValueError(
            "it is ambiguous whether the day or the month comes first. "
            "Give --dates day-first or --dates month-first"
        )

    def _attach_time_zone(self, value: datetime) -> datetime:
        self._has_naive_timestamps = True
        value = value.replace(tzinfo=self._time_zone)
        if value.utcoffset() != value.replace(fold=1).utcoffset():
            if not self._is_history:
                raise ValueError("it is ambiguous, as the clocks changed then. Add its UTC offset")
            hour = value.replace(minute=0, second=0, microsecond=0)
            first, second = sorted(hour.replace(fold=fold).timestamp() for fold in (0, 1))
            self.ambiguous_intervals.add((first, second + HOUR))
        return value
