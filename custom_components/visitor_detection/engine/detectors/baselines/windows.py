"""Fixed time windows, shared by the baselines: 15-minute epochs, and runs of flagged windows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ...config import Layout
from ...preprocessing.frames import ONSET, MinuteFrame
from ...reasons import Reason, ReasonCode
from ...units import MINUTE, Interval, JsonObject
from ..base import DetectorResult, Occupancy, VisitCandidate

EPOCH = 15 * MINUTE


class ScoredWindow(NamedTuple):
    """A detector's score for an interval. A higher `value` is more evidence of a visitor."""

    start: float
    end: float
    value: float
    threshold: float | None
    """The value above which the window is flagged, or None if there is none."""


ScoreListener = Callable[[ScoredWindow], None]


def get_dwell_key(room_code: int) -> str:
    """Return the feature key of the seconds from an onset in a room to one in another room."""
    return f"d{room_code}"


def get_onset_key(room_code: int) -> str:
    """Return the feature key of the number of onsets in a room."""
    return f"f{room_code}"


def get_transition_key(first_code: int, second_code: int) -> str:
    """Return the feature key of the transitions between two rooms, in either direction."""
    return f"t{min(first_code, second_code)}-{max(first_code, second_code)}"


@dataclass(frozen=True, slots=True)
class Epoch:
    """The feature counts of 15 minutes. `counts` is None if a minute was unobserved or ignored."""

    start: int
    local_start: datetime
    counts: dict[str, int] | None

    @property
    def transition_counts(self) -> dict[str, int]:
        """The counts with a key from `get_transition_key`."""
        return {key: count for key, count in (self.counts or {}).items() if key[0] == "t"}


class EpochAggregator:
    """Aggregates one-minute frames into epochs."""

    def __init__(self, layout: Layout) -> None:
        self._time_zone = layout.time_zone
        self._sensor_codes = [layout.rooms[index].code for index in layout.sensor_room_indexes]
        self._counts: Counter[str] = Counter()
        self._observed_minutes = 0
        self._room_code = 0
        self._dwell_start = 0
        self.processed_until = 0

    def add_frame(self, frame: MinuteFrame) -> Epoch | None:
        """Add `frame`, and return the epoch that it completes, if any."""
        self.processed_until = frame.start + MINUTE
        if frame.observed and not frame.ignored:
            self._observed_minutes += 1
            for time, sensor_index, kind in frame.edges:
                if kind == ONSET:
                    self._add_onset(self._sensor_codes[sensor_index], int(time))
        else:
            self._room_code = 0
        if self.processed_until % EPOCH:
            return None
        self._add_dwell_time(self.processed_until)
        counts = dict(self._counts) if self._observed_minutes * MINUTE == EPOCH else None
        self._counts = Counter()
        self._observed_minutes = 0
        start = self.processed_until - EPOCH
        return Epoch(start, datetime.fromtimestamp(start, self._time_zone), counts)

    def _add_onset(self, room_code: int, time: int) -> None:
        self._counts[get_onset_key(room_code)] += 1
        if room_code != self._room_code:
            self._add_dwell_time(time)
            if self._room_code:
                self._counts[get_transition_key(self._room_code, room_code)] += 1
            self._room_code = room_code

    def _add_dwell_time(self, end: int) -> None:
        if self._room_code:
            self._counts[get_dwell_key(self._room_code)] += end - self._dwell_start
        self._dwell_start = end

    def erase_range(self, start: float, end: float) -> None:
        """Discard the partial epoch if it overlaps `start` to `end`."""
        if start < self.processed_until and end > self.processed_until // EPOCH * EPOCH:
            self._counts = Counter()
            self._observed_minutes = 0
            self._room_code = 0
            self._dwell_start = 0

    def serialize(self) -> JsonObject:
        return {
            "counts": dict(self._counts),
            "observed_minutes": self._observed_minutes,
            "room_code": self._room_code,
            "dwell_start": self._dwell_start,
            "processed_until": self.processed_until,
        }

    def restore(self, stored: JsonObject) -> None:
        self._counts = Counter(stored["counts"])
        self._observed_minutes = stored["observed_minutes"]
        self._room_code = stored["room_code"]
        self._dwell_start = stored["dwell_start"]
        self.processed_until = stored["processed_until"]


def build_result(revisable_from: float, candidates: list[VisitCandidate]) -> DetectorResult:
    """Return a baseline's result, which has no probability and never reports an empty home."""
    present = bool(candidates) and candidates[-1].end is None
    occupancy = Occupancy.COMPANY if present else None
    return DetectorResult(revisable_from, tuple(candidates), present, occupancy)


class RunSegmenter:
    """Merges consecutive flagged windows into visit candidates."""

    def __init__(self, reason_code: ReasonCode) -> None:
        self._reasons = (Reason(reason_code),)
        self.ongoing_run: Interval | None = None

    def add_window(self, start: float, end: float, is_flagged: bool) -> list[VisitCandidate]:
        """Add the next window, and return the candidates that it ends, starts or extends."""
        previous_run = self.ongoing_run
        self.ongoing_run = None
        candidates = []
        if previous_run and not (is_flagged and previous_run[1] == start):
            candidates.append(VisitCandidate(*previous_run, reasons=self._reasons))
            previous_run = None
        if is_flagged:
            self.ongoing_run = (previous_run[0] if previous_run else start, end)
            candidates.append(VisitCandidate(self.ongoing_run[0], None, reasons=self._reasons))
        return candidates

    def erase_range(self, start: float, end: float) -> None:
        """Discard the ongoing run if it overlaps `start` to `end`."""
        if self.ongoing_run and self.ongoing_run[0] < end and start < self.ongoing_run[1]:
            self.ongoing_run = None

    def serialize(self) -> list[float]:
        return list(self.ongoing_run or ())

    def restore(self, stored: list[float]) -> None:
        self.ongoing_run = (stored[0], stored[1]) if stored else None
