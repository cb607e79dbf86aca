"""The visit and detection models, and the index of stored detections."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from enum import StrEnum
from functools import cached_property
import math

from ..detectors.base import VisitCandidate
from ..reasons import Reason, ReasonCode
from ..serialization import Record
from ..units import HOUR

NIGHT_HOUR = 3
_MIN_OVERNIGHT_DURATION = 4 * HOUR


class VisitSource(StrEnum):
    """Whether a visit comes from the detector, the user or both."""

    DETECTED = "detected"
    CONFIRMED = "confirmed"
    ADDED = "added"


@dataclass(frozen=True, slots=True)
class Visit:
    """An entry of the visit log. `end` is None while the visit is ongoing."""

    id: str
    start: float
    end: float | None
    source: VisitSource = VisitSource.DETECTED
    door_confirmed: bool = False
    confidence: float | None = None
    multiple_visitors: bool = False
    reasons: tuple[Reason, ...] = ()
    may_resume: bool = False
    """`end` is provisional: the detector has not closed the visit yet."""
    name: str = ""
    note: str = ""
    withdrawn: bool = False
    """`relearn` removed it from the log, and the user can restore it."""

    @staticmethod
    def from_candidate(
        visit_id: str, candidate: VisitCandidate, source: VisitSource = VisitSource.DETECTED
    ) -> Visit:
        """Create a visit with the times and the evidence of `candidate`."""
        return Visit(
            visit_id,
            candidate.start,
            candidate.end,
            source,
            candidate.door_confirmed,
            candidate.confidence,
            candidate.multiple_visitors,
            candidate.reasons,
        )

    @property
    def end_or_inf(self) -> float:
        """Return `end`, or infinity while the visit is ongoing."""
        return math.inf if self.end is None else self.end

    @property
    def is_open(self) -> bool:
        """Return whether the visit is ongoing or its end is provisional."""
        return self.end is None or self.may_resume

    @property
    def recognized_name(self) -> str:
        """Return the first of `recognized_names`, or an empty string."""
        return next(iter(self.recognized_names), "")

    @property
    def recognized_names(self) -> list[str]:
        """Return the visitor names that a phone, a tag or a lock reported."""
        codes = (ReasonCode.KNOWN_VISITOR, ReasonCode.UNLOCKED_BY)
        return [reason.text for reason in self.reasons if reason.code in codes]

    def is_overnight(self, time_zone: tzinfo, now: float) -> bool:
        """Return whether the visit lasted at least four hours and included 03:00 local time."""
        end = min(self.end_or_inf, now)
        local_start = datetime.fromtimestamp(self.start, time_zone)
        night = local_start.replace(hour=NIGHT_HOUR, minute=0, second=0, microsecond=0)
        if night < local_start:
            night += timedelta(days=1)
        return end - self.start >= _MIN_OVERNIGHT_DURATION and night.timestamp() <= end


PART_SEPARATOR = "~"
"""Separates a detection id from the start time in the id of one part of a split detection."""


def _get_start(detection: Detection) -> float:
    return detection.candidate.start


def _get_end(detection: Detection) -> float:
    return detection.candidate.end_or_inf


@dataclass(frozen=True)
class Detection(Record):
    """A visit candidate with a persistent id."""

    id: str
    candidate: VisitCandidate
    provisional_end: float | None = None
    """The probable departure time, while the detector has not closed the candidate."""
    merge_until: float | None = None
    """If set, the start is fixed, and candidates that start by this time are merged into it."""
    pinned: bool = False
    """A correction refers to it. The detector may end it, but not revise or remove it."""
    first_start: float | None = None
    """The start with which it was first logged, if the detector has since moved it earlier."""

    @property
    def is_ongoing(self) -> bool:
        """Return whether the detector has not closed the candidate."""
        return self.candidate.end is None

    @cached_property
    def effective_candidate(self) -> VisitCandidate:
        """Return the candidate, ended at `provisional_end` if that is set."""
        return (
            self.candidate
            if self.provisional_end is None
            else replace(self.candidate, end=self.provisional_end)
        )

    @cached_property
    def visit(self) -> Visit:
        """Return the log entry for this detection, without corrections."""
        visit = Visit.from_candidate(self.id, self.effective_candidate)
        return visit if self.provisional_end is None else replace(visit, may_resume=True)


class DetectionIndex:
    """Detections sorted by start, without overlap, and indexed by id."""

    def __init__(self) -> None:
        self.items: list[Detection] = []
        self.by_id: dict[str, Detection] = {}
        self.withdrawn: dict[str, Detection] = {}
        """Detections that `relearn` did not find again. They may overlap any other."""
        self.finalized_until = 0.0
        """The running detector cannot change a detection that ended by this time."""
        self.last_serial = 0

    @property
    def ongoing(self) -> Detection | None:
        """Return the detection that has no end yet, if any."""
        return self.items[-1] if self.items and self.items[-1].candidate.end is None else None

    def get_overlapping(self, start: float, end: float) -> list[Detection]:
        """Return the detections that overlap `start` to `end`."""
        first_index = bisect_right(self.items, start, key=_get_end)
        return self.items[first_index : bisect_left(self.items, end, key=_get_start)]

    def get_withdrawn(self, start: float, end: float) -> list[Detection]:
        """Return the withdrawn detections that overlap `start` to `end`."""
        return [
            detection
            for detection in self.withdrawn.values()
            if detection.candidate.start < end and start < detection.candidate.end_or_inf
        ]

    def get_for_visit(self, visit_id: str) -> Detection | None:
        """Return the detection from which the visit `visit_id` is derived, if any."""
        return self.by_id.get(visit_id) or self.by_id.get(visit_id.rpartition(PART_SEPARATOR)[0])

    def generate_id(self, start: float) -> str:
        """Return an unused visit id."""
        self.last_serial += 1
        return f"{int(start):x}-{self.last_serial}"

    def put(self, detection: Detection) -> None:
        """Insert `detection`, replacing any with the same id."""
        if (previous := self.by_id.get(detection.id)) is not None:
            self.remove(previous)
        self.withdrawn.pop(detection.id, None)
        insort(self.items, detection, key=_get_start)
        self.by_id[detection.id] = detection

    def remove(self, detection: Detection) -> None:
        """Delete the detection that has the id of `detection`."""
        stored = self.by_id.pop(detection.id)
        first_index = bisect_left(self.items, stored.candidate.start, key=_get_start)
        del self.items[self.items.index(stored, first_index)]

    def withdraw(self, detection: Detection) -> None:
        """Move `detection` to `withdrawn`, from which the user can restore it."""
        self.remove(detection)
        self.withdrawn[detection.id] = detection

    def pin(self, detection: Detection, now: float) -> None:
        """Protect `detection` from revision by the detector."""
        if detection.is_ongoing:
            self.put(replace(detection, pinned=True, merge_until=now))
        elif not detection.pinned:
            self.put(replace(detection, pinned=True))

    def finalize(self, time: float) -> None:
        """Finalize the detections that ended by `time`, and the start of the ongoing one."""
        self.finalized_until = max(self.finalized_until, time)
        ongoing = self.ongoing
        if ongoing and time > max(ongoing.candidate.start, ongoing.merge_until or 0):
            self.put(replace(ongoing, merge_until=time))

    def close_ongoing(self, time: float) -> None:
        """End the ongoing detection no later than `time`, and finalize it."""
        if ongoing := self.ongoing:
            end = max(
                min(time, ongoing.effective_candidate.end_or_inf), ongoing.candidate.start + 1
            )
            candidate = replace(ongoing.candidate, end=end)
            self.put(Detection(ongoing.id, candidate, pinned=ongoing.pinned))
            self.finalized_until = max(self.finalized_until, end)
