"""The event outbox, and the state that automations were last sent for each visit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from .planned_visits.models import Outcome, PlannedVisit
from .serialization import Record
from .units import DAY, MINUTE
from .visits.models import Visit, VisitSource

_MIN_TIME_CHANGE = 5 * MINUTE
_UPDATE_CHECK_INTERVAL = 5 * MINUTE
_UPDATE_DEBOUNCE = 30 * MINUTE
"""How long new times must be stable before they are published, as a detector can oscillate."""

type _VisitQuery = Callable[[float, float], list[Visit]]


class VisitEventType(StrEnum):
    """The types of event about a visit."""

    STARTED = "visit_started"
    ENDED = "visit_ended"
    RETRACTED = "visit_retracted"
    UPDATED = "visit_updated"
    REASSIGNED = "visit_reassigned"


class VisitRole(StrEnum):
    """How a visit relates to the planned visits."""

    PLANNED = "call"
    PLANNED_THEN_UNPLANNED = "call_then_other"
    LATE_MATCH_CANDIDATE = "maybe_late_call"
    UNPLANNED = "other"


_MATCHED_ROLES = {VisitRole.PLANNED, VisitRole.PLANNED_THEN_UNPLANNED}


class PlannedVisitEventType(StrEnum):
    """The types of event about a planned visit, other than its first outcome."""

    OVERDUE = "overdue"
    ARRIVED = "arrived"
    CHANGED = "changed"
    UPDATED = "updated"


@dataclass(frozen=True)
class PublishedState(Record):
    """The last start, end or retraction event of a visit, and when each type was first emitted."""

    id: str
    last_event_type: VisitEventType
    started_at: float | None = None
    ended_at: float | None = None
    retracted_at: float | None = None
    published_start: float | None = None
    published_end: float | None = None
    """With `published_start`, the last published times. None after a correction changed them."""
    moved_at: float | None = None
    """When the detector last changed the visit's times."""
    role: VisitRole | None = None


@dataclass(frozen=True)
class OutboxEvent(Record):
    """An event that is stored until it is delivered. `visit` is None if the visit was erased."""

    id: int
    time: float
    event_type: VisitEventType | PlannedVisitEventType | Outcome
    visit: Visit | None = None
    planned_visit: PlannedVisit | None = None
    previous_outcome: Outcome | None = None


class EventOutbox:
    """Derives events from changes of the visit log, and queues them for delivery."""

    def __init__(self) -> None:
        self.published: dict[str, PublishedState] = {}
        """By visit id, the published state of each visit that has had an event."""
        self.pending: list[OutboxEvent] = []
        self.last_serial = 0

    def awaits_end_event(self, visit_id: str) -> bool:
        """Return whether the visit has a start event, and no end or retraction since."""
        return (
            visit_id in self.published
            and self.published[visit_id].last_event_type is VisitEventType.STARTED
        )

    def publish_changes(
        self, before: list[Visit], after: list[Visit], now: float, is_live: bool
    ) -> None:
        """Queue the ends and retractions that lead from the visits `before` to those `after`.

        If `is_live`, a new detected visit that has already ended gets a start and an end.
        """
        new_times = {visit.id: (visit.start, visit.end) for visit in after}
        for visit in before:
            if (
                published := self.published.get(visit.id)
            ) is None or published.last_event_type is VisitEventType.RETRACTED:
                continue
            if visit.id not in new_times:
                if self.awaits_end_event(visit.id) or not _is_mostly_covered(visit, after):
                    self._publish(VisitEventType.RETRACTED, visit, now)
            elif published.last_event_type is VisitEventType.ENDED and new_times[visit.id] != (
                visit.start,
                visit.end,
            ):
                self.published[visit.id] = (
                    replace(published, moved_at=now)
                    if is_live
                    else replace(published, published_start=None, published_end=None)
                )
        ended_before = {visit.id for visit in before if not visit.is_open}
        for visit in after:
            if visit.is_open:
                continue
            is_new = visit.id not in ended_before and visit.id not in self.published
            if is_live and is_new and visit.source is VisitSource.DETECTED:
                self._publish(VisitEventType.STARTED, visit, now)
            if self.awaits_end_event(visit.id):
                self._publish(VisitEventType.ENDED, visit, now)

    def publish_start(
        self, ongoing: Visit | None, now: float, *, allow_repeat: bool = False
    ) -> None:
        """Queue a start event for `ongoing`, unless it has had one and was not retracted since.

        With `allow_repeat`, a visit that has had an end event starts again. Otherwise it resumes
        silently, and its new end is published as an update.
        """
        if ongoing is None:
            return
        published = self.published.get(ongoing.id)
        has_ended = published is not None and published.last_event_type is VisitEventType.ENDED
        if not self.awaits_end_event(ongoing.id) and (allow_repeat or not has_ended):
            self._publish(VisitEventType.STARTED, ongoing, now)

    def get_stable_time(self, visit: Visit) -> float:
        """Return the time from which the current times of `visit` count as stable."""
        published = self.published.get(visit.id)
        return ((published and published.moved_at) or 0) + _UPDATE_DEBOUNCE

    def publish_updates(self, get_visits: _VisitQuery, now: float) -> None:
        """Queue an update for each visit of the last day whose changed times have become stable.

        It does nothing unless `now` is a multiple of five minutes.
        """
        if now % _UPDATE_CHECK_INTERVAL:
            return
        for visit in self._filter_moved(get_visits(now - DAY, now)):
            if now >= self.get_stable_time(visit):
                published = self.published[visit.id]
                self.published[visit.id] = replace(
                    published, published_start=visit.start, published_end=visit.end
                )
                self.queue_visit_event(VisitEventType.UPDATED, now, visit)

    def _filter_moved(self, visits: list[Visit]) -> Iterator[Visit]:
        """Yield the ended `visits` whose times the detector has changed since publication."""
        for visit in visits:
            published = self.published.get(visit.id)
            if not (published and published.moved_at and published.published_end) or visit.is_open:
                continue
            published_times = (published.published_start, published.published_end)
            if have_times_changed(published_times, (visit.start, visit.end)):
                yield visit

    def assign_role(self, visit: Visit, role: VisitRole, now: float) -> None:
        """Record the `role` of `visit`, and queue a reassignment if it had another.

        A change waits while the visit's end is provisional, because roles depend on the duration.
        Whether company stayed after a planned visit depends on the times alone, so that change is
        debounced like them.
        """
        published = self.published.get(visit.id)
        if (
            published is None
            or published.role is role
            or published.last_event_type is VisitEventType.RETRACTED
        ):
            return
        if {published.role, role} == _MATCHED_ROLES and now < self.get_stable_time(visit):
            return
        if published.role is None or not visit.may_resume:
            self.published[visit.id] = replace(published, role=role)
            if published.role is not None:
                self.queue_visit_event(VisitEventType.REASSIGNED, now, visit)

    def queue_visit_event(
        self, event_type: VisitEventType, now: float, visit: Visit | None = None
    ) -> None:
        """Queue an event about a visit, without changing its published state."""
        self.last_serial += 1
        self.pending.append(OutboxEvent(self.last_serial, now, event_type, visit))

    def queue_planned_visit_event(
        self,
        event_type: PlannedVisitEventType | Outcome,
        now: float,
        plan: PlannedVisit,
        previous: Outcome | None,
    ) -> None:
        """Queue an event about a planned visit whose outcome was `previous`."""
        self.last_serial += 1
        self.pending.append(OutboxEvent(self.last_serial, now, event_type, None, plan, previous))

    def _publish(self, event_type: VisitEventType, visit: Visit, now: float) -> None:
        """Queue a start, an end or a retraction, and update the visit's published state."""
        published = self.published.get(visit.id) or PublishedState(visit.id, event_type, now)
        is_end = event_type is VisitEventType.ENDED
        is_retraction = event_type is VisitEventType.RETRACTED
        self.published[visit.id] = replace(
            published,
            last_event_type=event_type,
            ended_at=published.ended_at or (now if is_end else None),
            retracted_at=published.retracted_at or (now if is_retraction else None),
            published_start=visit.start if is_end else None,
            published_end=visit.end if is_end else None,
        )
        if is_retraction and published.last_event_type is VisitEventType.STARTED:
            # Automations treat a retraction without an end time as the end of the visit.
            visit = replace(visit, end=None)
        self.queue_visit_event(event_type, now, visit)


def have_times_changed(published: Iterable[float | None], current: Iterable[float | None]) -> bool:
    """Return whether a time in `current` differs from `published` by more than five minutes."""
    return any(
        abs((old or 0) - (new or 0)) > _MIN_TIME_CHANGE
        for old, new in zip(published, current, strict=True)
    )


def _is_mostly_covered(visit: Visit, others: list[Visit]) -> bool:
    """Return whether `others` cover at least half of the duration of `visit`."""
    overlaps = (
        min(visit.end_or_inf, other.end_or_inf) - max(visit.start, other.start) for other in others
    )
    return 2 * sum(overlap for overlap in overlaps if overlap > 0) >= visit.end_or_inf - visit.start
