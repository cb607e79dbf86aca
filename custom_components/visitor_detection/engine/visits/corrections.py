"""The user's corrections of the visit log. A correction is immutable, but can be undone."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
import math

from ..serialization import Record
from ..units import HOUR, MINUTE
from .models import DetectionIndex
from .reconciliation import DEPARTURE_DELAY, DOOR_MARGIN


class CorrectionError(ValueError):
    """A correction is invalid. The message is the translation key of the cause."""


class Origin(StrEnum):
    """The interface through which a correction was made."""

    ACTION = "action"
    CARD = "card"
    CALENDAR = "calendar"
    NOTIFICATION = "notification"
    DIARY = "diary"
    UNKNOWN = "unknown"
    """Storage format 1 did not record the origin."""


@dataclass(frozen=True, slots=True)
class AuditInfo:
    """The time, origin and author of a change."""

    time: float
    origin: Origin = Origin.UNKNOWN
    user_id: str | None = None


class CorrectionType(StrEnum):
    """The type of a correction."""

    CONFIRM = "confirm"
    REJECT = "reject"
    ADD = "add"
    RETIME = "retime"
    NAME = "name"
    SOMEONE_IS_HERE = "someone_is_here"
    """A visit that began at `start` is ongoing at the time of the correction."""
    ALONE_NOW = "alone_now"
    ALONE = "alone"
    """There was no visitor from `start` to `end`."""
    DONT_KNOW = "dont_know"
    """The user cannot say who was there from `start` to `end`. It only closes a question."""


@dataclass(frozen=True, slots=True)
class DetectionRef:
    """The part of a detection that was corrected. If `end` is None, it ends with the detection."""

    detection_id: str
    start: float
    end: float | None


@dataclass(frozen=True)
class Correction(Record):
    """One correction. `name` and `note` replace those of the visit unless they are None."""

    id: str
    kind: CorrectionType
    created: AuditInfo
    visit_id: str | None = None
    detection_ref: DetectionRef | None = None
    start: float | None = None
    end: float | None = None
    name: str | None = None
    note: str | None = None
    undone: AuditInfo | None = None


@dataclass(slots=True)
class VisitOverride:
    """The combined effect of a visit's corrections. Times that are None come from the detection."""

    visit_id: str
    detection_ref: DetectionRef | None = None
    """The detected interval that the override replaces. None for an added visit."""
    start: float | None = None
    end: float | None = None
    has_start_only: bool = False
    """The user set `start` while the visit was ongoing, and the end is still to be found."""
    confirmed_at: float | None = None
    """When the user last confirmed the visit or set its times."""
    rejection: Correction | None = None
    presence_report: Correction | None = None
    """The latest `SOMEONE_IS_HERE` correction, unless a later correction set the end."""
    departure_time: float = math.inf
    """The time of the `ALONE_NOW` correction that ended the visit."""
    name: str = ""
    note: str = ""


def combine_corrections(visit_id: str, corrections: Iterable[Correction]) -> VisitOverride:
    """Combine `corrections`, which are in creation order, skipping undone ones.

    The corrections of an added visit have no effect once the one that added it is undone.
    """
    override = VisitOverride(visit_id)
    for correction in corrections:
        kind = correction.kind
        creates_visit = kind in (CorrectionType.ADD, CorrectionType.SOMEONE_IS_HERE)
        has_visit = creates_visit or correction.detection_ref or override.start is not None
        if correction.undone or not has_visit:
            continue
        if correction.name is not None:
            override.name = correction.name
        if correction.note is not None:
            override.note = correction.note
        if kind is CorrectionType.ALONE_NOW:
            override.departure_time = min(override.departure_time, correction.created.time)
        elif kind is CorrectionType.REJECT:
            override.detection_ref = override.detection_ref or correction.detection_ref
            override.rejection = correction
        elif kind is not CorrectionType.NAME:
            override.detection_ref = override.detection_ref or correction.detection_ref
            override.confirmed_at = correction.created.time
            if kind is CorrectionType.RETIME and correction.end is None:
                override.start = correction.start
                override.has_start_only = True
            elif kind is not CorrectionType.CONFIRM:
                override.has_start_only &= correction.end is None
                override.start = correction.start
                override.end = correction.end
                override.departure_time = math.inf
                override.presence_report = (
                    correction if kind is CorrectionType.SOMEONE_IS_HERE else None
                )
    return override


ARRIVAL_LOOKBACK = 90 * MINUTE
"""How long before a report a door opening can be its arrival."""
TIMEOUT_AGAINST_EVIDENCE = 30 * MINUTE
"""The timeout of a report if no door opened and the detector finds one person."""
TIMEOUT_WITHOUT_DOOR = 3 * HOUR
"""The timeout of a report if the doors are not monitored or the detector is uncertain."""
TIMEOUT_WITH_DOOR = 12 * HOUR
"""The timeout of a report that started with a door opening."""


def find_reported_arrival(openings: Sequence[float], explained_until: float, now: float) -> float:
    """Return the start of the latest run of `openings` after `explained_until`, or else `now`."""
    earliest = max(explained_until + DOOR_MARGIN, now - ARRIVAL_LOOKBACK)
    recent = list(openings[bisect_right(openings, earliest) : bisect_right(openings, now)])
    start = recent.pop() if recent else now
    while recent and recent[-1] > start - DOOR_MARGIN:
        start = recent.pop()
    return start


def get_report_timeout(report: Correction, door_monitored: bool, seems_alone: bool) -> float:
    """Return the seconds after `report` at which its visit ends if no door opens."""
    if not door_monitored:
        return TIMEOUT_WITHOUT_DOOR
    if report.start != report.created.time:
        return TIMEOUT_WITH_DOOR
    return TIMEOUT_AGAINST_EVIDENCE if seems_alone else TIMEOUT_WITHOUT_DOOR


def find_reported_departure(
    report_time: float, openings: Sequence[float], detections: DetectionIndex, now: float
) -> float | None:
    """Return the first door opening after `report_time`, once it is accepted as a departure.

    It is accepted after `DEPARTURE_DELAY`, or as soon as another visit starts with it or later.
    """
    index = bisect_right(openings, report_time + DOOR_MARGIN)
    if index == len(openings):
        return None
    opening = openings[index]
    has_later_visit = any(
        detection.candidate.start >= opening - DOOR_MARGIN
        for detection in detections.get_overlapping(opening, now)
    )
    return opening if opening + DEPARTURE_DELAY <= now or has_later_visit else None
