"""Data model of a planned visit: calendar data, sensor evidence, result and delivery state."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from hashlib import blake2s
from typing import Final

from ..serialization import Record
from ..units import DAY, HOUR, MINUTE, Interval
from .overrides import OverrideType

MAX_PLANNED_DURATION: Final = 14 * DAY
MAX_GRACE_PERIOD: Final = DAY / 4
LATE_MATCH_PERIOD: Final = 3 * HOUR
"""Seconds after the end of the match window in which a visit can still be a late match."""
_OVERRUN_ALLOWANCE = 15 * MINUTE


def count_displayed_minutes(*intervals: Interval) -> int:
    """Return the total minutes in `intervals`, with each time truncated to the displayed minute."""
    return sum(int(end // MINUTE - start // MINUTE) for start, end in intervals)


class Outcome(StrEnum):
    """The outcome of a planned visit."""

    SEEN = "seen"
    LATE = "late"
    SHORT = "short"
    NOT_SEEN = "not_seen"
    UNSURE = "unsure"
    NO_DATA = "no_data"
    CANCELLED = "cancelled"
    PENDING = "pending"


KEPT_OUTCOMES: Final = (Outcome.SEEN, Outcome.LATE, Outcome.SHORT)


class UncertaintyReason(StrEnum):
    """The reason for the outcome `UNSURE`."""

    WEAK_EVIDENCE = "weak_evidence"
    COMPANY_ALREADY_THERE = "company_already_there"
    SOMEBODY_ELSE = "somebody_else"
    LENGTH_UNKNOWN = "length_unknown"
    DOOR_NOT_MONITORED = "door_not_watched"
    ROOMS_NOT_MONITORED = "rooms_not_watched"
    RESIDENT_OUT = "resident_out"


class Classification(StrEnum):
    """Whether the sensor evidence shows that a planned visit took place."""

    KEPT = "kept"
    MISSED = "missed"
    UNCERTAIN = "uncertain"


class Progress(StrEnum):
    """The stage of a planned visit according to its latest event."""

    SCHEDULED = "scheduled"
    OVERDUE = "overdue"
    ARRIVED = "arrived"
    DECIDED = "decided"


@dataclass(frozen=True, slots=True)
class SensorEvidence:
    """The evaluated sensor data for one planned visit. It does not depend on user input."""

    time: float
    """The end of the data that was evaluated."""
    classification: Classification
    model_version: int = 0
    """The version of the likelihood model. It is 0 for an untrained detector."""
    reason: UncertaintyReason | None = None
    """Why the classification is not `MISSED`."""
    probability: float | None = None
    """The probability that the visit took place, starting from even odds."""
    door_patterns: tuple[float, ...] = ()
    """The parts of `probability` in which a working door reported both, one or neither end."""
    has_gap: bool = False
    """Whether too much data was missing in the match window."""
    relies_on_log: bool = False
    """Whether motion was not evaluated, so that a logged visit has to stand in for it."""
    has_door: bool = False
    door_interval: Interval | None = None
    """The pair of door events that explains most of `probability`, if there is one."""
    door_times: tuple[float, ...] = ()
    """The door events from the start of the match window to `time`."""
    door_opened: bool | None = None
    """Whether a door opened in the match window. None if it could have opened unnoticed."""
    last_opening: float | None = None
    """The latest door event before the match window."""
    nobody_home: bool = False
    """Whether the home was empty for most of the planned time."""

    def erase_range(self, start: float, end: float) -> SensorEvidence:
        """Return a copy without the door events from `start` to `end`."""

        def is_erased(time: float | None) -> bool:
            return time is not None and start <= time <= end

        interval = self.door_interval
        return replace(
            self,
            door_interval=None if any(map(is_erased, interval or ())) else interval,
            door_times=tuple(time for time in self.door_times if not is_erased(time)),
            last_opening=None if is_erased(self.last_opening) else self.last_opening,
        )


NO_EVIDENCE: Final = SensorEvidence(
    0.0, Classification.UNCERTAIN, reason=UncertaintyReason.WEAK_EVIDENCE
)


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of a planned visit and the visit times that count for it."""

    outcome: Outcome = Outcome.PENDING
    reason: UncertaintyReason | None = None
    visit_ids: tuple[str, ...] = ()
    """The matched visits, in chronological order."""
    intervals: tuple[Interval, ...] = ()
    """The completed intervals that count for the planned visit."""
    ongoing_since: float | None = None
    """The start of a further interval that has not ended yet."""
    is_late_match: bool = False
    """Whether the visit began after the match window, and may have been somebody else."""
    stayed_on: bool = False
    """Whether the matched visit continued beyond `intervals`."""
    by_door: bool = False
    """Whether `intervals` comes from the door, with no logged visit."""
    by_hand: bool = False
    """Whether the outcome rests on user input."""
    entered: bool = False
    """Whether a user entered the times."""
    estimated: bool = False
    """Whether the start or the end has no door event."""
    door_between: tuple[float, ...] = ()
    """The door events inside `intervals` at which somebody may have arrived or left."""
    candidate_visit_id: str | None = None
    """An ongoing visit that may become a late match."""
    other_visit_id: str | None = None
    """The visit that causes the reason `COMPANY` or `SOMEBODY_ELSE`."""
    override: OverrideType | None = None
    """The type of the latest active override."""

    @property
    def times(self) -> tuple[float | None, float | None]:
        """The start and end of the counted time. The end is None while it is ongoing."""
        start = self.intervals[0][0] if self.intervals else self.ongoing_since
        has_ended = self.intervals and self.ongoing_since is None
        return start, self.intervals[-1][1] if has_ended else None

    def get_intervals(self, now: float) -> list[Interval]:
        """Return the counted intervals, with an ongoing one ending at `now`."""
        if self.ongoing_since is None:
            return list(self.intervals)
        return [*self.intervals, (self.ongoing_since, max(self.ongoing_since, now))]


@dataclass(frozen=True, slots=True)
class Delivery:
    """The events that have been published for a planned visit."""

    progress: Progress = Progress.SCHEDULED
    was_overdue: bool = False
    first_outcome: Outcome | None = None
    first_outcome_time: float | None = None
    silent: bool = False
    """Whether the visit was decided retroactively, in which case it has no events."""
    during_training: bool = False
    """Whether the first outcome was `NO_DATA` because the detector had never been trained."""
    published_start: float | None = None
    published_end: float | None = None


@dataclass(frozen=True, slots=True)
class Tolerances:
    """The user's tolerances for planned visits. Durations are in seconds."""

    grace_period: float = 30 * MINUTE
    minimum_length: float = 10 * MINUTE
    minimum_share: float = 0.5

    def create_planned_visit(
        self, source: str, start: float, end: float, summary: str, *, all_day: bool = False
    ) -> PlannedVisit:
        """Return a planned visit with these tolerances."""
        return PlannedVisit(
            source,
            start,
            end,
            summary,
            all_day,
            grace_period=0.0 if all_day else self.grace_period,
            minimum_length=self.minimum_length,
            minimum_share=0.0 if all_day else self.minimum_share,
        )


@dataclass(frozen=True)
class PlannedVisit(Record):
    """One calendar event, with the tolerances that applied to it and its stored result."""

    source: str
    start: float
    end: float
    summary: str = ""
    all_day: bool = False
    grace_period: float = 0.0
    minimum_length: float = 0.0
    minimum_share: float = 0.0
    fixed_id: str = ""
    """The id, if it differs from the hash of `source`, `start`, `end` and `summary`."""
    uid: str = ""
    """The calendar's identifier of the event."""
    duplicate_sources: tuple[str, ...] = ()
    """The other sources that list an event with the same times."""
    withdrawn: bool = False
    """Whether the source has cancelled the event."""
    evidence: SensorEvidence | None = None
    result: Result = Result()
    delivery: Delivery = Delivery()

    @cached_property
    def id(self) -> str:
        """The public `call_id`."""
        text = f"{self.source} {self.start:.0f} {self.end:.0f} {self.summary}"
        return self.fixed_id or blake2s(text.encode(errors="replace"), digest_size=5).hexdigest()

    @property
    def is_decided(self) -> bool:
        """Whether it has an outcome."""
        return self.result.outcome is not Outcome.PENDING

    @property
    def other_company_since(self) -> float | None:
        """The door event at which a kept visit ended while other company stayed or arrived."""
        result = self.result
        departure = result.times[1]
        is_at_door = self.evidence is not None and departure in self.evidence.door_times
        has_handover = result.stayed_on and is_at_door and result.outcome in KEPT_OUTCOMES
        return departure if has_handover else None

    @property
    def is_published(self) -> bool:
        """Whether it has been reported as overdue or has had an outcome."""
        delivery = self.delivery
        return delivery.progress is not Progress.SCHEDULED or delivery.first_outcome is not None

    @property
    def window_start(self) -> float:
        """The start of the match window, in which an arrival can match."""
        return self.start - self.grace_period

    @property
    def window_end(self) -> float:
        """The end of the match window."""
        return self.end + self.grace_period

    @property
    def duration(self) -> float:
        """The planned duration in seconds."""
        return self.end - self.start

    @property
    def expected_duration(self) -> float:
        """The planned duration, but at least `minimum_length`."""
        return max(self.duration, self.minimum_length)

    @property
    def min_duration(self) -> float:
        """The duration below which a visit is short."""
        return max(min(self.minimum_length, self.duration), self.minimum_share * self.duration)

    @property
    def max_duration(self) -> float:
        """The longest duration that is consistent with the plan."""
        return self.expected_duration + self.grace_period

    @property
    def overrun_limit(self) -> float:
        """The duration above which only part of a visit counts."""
        return self.max_duration + _OVERRUN_ALLOWANCE

    def is_short(self, *intervals: Interval) -> bool:
        """Return whether the displayed minutes of `intervals` are below `min_duration`."""
        return count_displayed_minutes(*intervals) * MINUTE < round(self.min_duration)

    def get_minutes_late(self, arrival: float) -> int:
        """Return the displayed minutes from the planned start to `arrival`, or 0 if early."""
        return max(0, count_displayed_minutes((self.end if self.all_day else self.start, arrival)))

    def compute_match_cost(self, arrival: float, duration: float) -> float:
        """Return the seconds by which a visit's `arrival` and `duration` differ from the plan."""
        return abs(arrival - self.start) + abs(min(duration, self.max_duration) - self.duration)

    def find_departure(self, arrival: float, door_times: Iterable[float]) -> float | None:
        """Return the item of `door_times` that best fits as the end of a visit from `arrival`."""
        candidates = (
            time for time in door_times if self.min_duration <= time - arrival <= self.max_duration
        )
        return min(candidates, key=lambda time: abs(time - arrival - self.duration), default=None)

    def reset(self) -> PlannedVisit:
        """Return a copy with only the calendar data."""
        return replace(self, evidence=None, result=Result(), delivery=Delivery())
