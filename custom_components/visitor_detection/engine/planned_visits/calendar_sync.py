"""Synchronises the planned visits with a snapshot of a calendar.

A calendar changes only the future. A planned visit that has begun and has an outcome or a matched
visit is settled, and no snapshot changes it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from ..intervals import clip_intervals
from ..units import DAY, HOUR, Interval
from .index import PlannedVisitIndex
from .models import KEPT_OUTCOMES, MAX_PLANNED_DURATION, PlannedVisit

_MAX_SHIFT_BY_SUMMARY = 3 * HOUR
"""The largest move that is recognised when only the summary identifies an event."""
_SAME_DAY_DISTANCE = DAY / 2
"""The distance up to which two start times count as the same day, in any time zone."""


@dataclass(frozen=True, slots=True)
class CalendarSnapshot:
    """The events of one source that overlap the range `start` to `end`.

    An event that the source marks as cancelled is included with `withdrawn` set.
    """

    start: float
    end: float
    events: list[PlannedVisit]
    keeps_past: bool = True
    """False for a schedule, which applies its current settings to past days too."""
    has_other_events: bool = False
    """Whether the source returned events that are not planned visits."""

    @property
    def is_suspect(self) -> bool:
        """Whether a calendar returned nothing at all, which servers also do on failure."""
        return self.keeps_past and not self.events and not self.has_other_events


def sync_calendar(
    index: PlannedVisitIndex,
    source: str,
    snapshot: CalendarSnapshot,
    now: float,
    monitored_since: float,
) -> None:
    """Apply `snapshot` of `source` to `index`.

    Past events are imported if they began after `monitored_since`, which is 0 if monitoring has
    not started.
    """
    if not snapshot.is_suspect:
        _CalendarSync(index, source, snapshot, now).run(monitored_since)
    index.record_reading(source, now)


class _CalendarSync:
    """The application of one snapshot."""

    def __init__(
        self, index: PlannedVisitIndex, source: str, snapshot: CalendarSnapshot, now: float
    ) -> None:
        self._index = index
        self._source = source
        self._snapshot = snapshot
        self._now = now
        self._previous_reading = index.read_until[source]
        is_first_reading = self._previous_reading == index.configured_since[source]
        self._valid_from = (
            0.0 if snapshot.keeps_past or is_first_reading else self._previous_reading
        )
        in_range = list(filter(self._is_in_range, snapshot.events))
        distinct = {(*_get_times(event), event.summary): event for event in in_range}
        self._events = [event for event in distinct.values() if not event.withdrawn]
        self._cancellations = [event for event in in_range if event.withdrawn]
        self._listed_times = set(map(_get_times, self._events))

    def run(self, monitored_since: float) -> None:
        """Update, withdraw and add planned visits."""
        index = self._index
        for plan in self._get_known():
            if self._source in plan.duplicate_sources and not self._is_listed(plan):
                others = tuple(
                    source for source in plan.duplicate_sources if source != self._source
                )
                index.put(replace(plan, duplicate_sources=others))
        known = [plan for plan in self._get_known() if plan.source == self._source]
        events = self._events
        settled = list(filter(self._is_settled, known))
        for plan, event in _pair_events(settled, events, allow_moves=False):
            known.remove(plan)
            events.remove(event)
        for plan, event in _pair_events(known, events, allow_moves=True):
            if self._apply_event(plan, event):
                known.remove(plan)
                events.remove(event)
        self._withdraw_unlisted(
            [plan for plan in known if not (self._is_settled(plan) or plan.withdrawn)]
        )
        for event in events:
            if not self._merge_with_duplicate(event) and self._should_add(event, monitored_since):
                self._add(event)

    def _is_in_range(self, plan: PlannedVisit) -> bool:
        return (
            plan.end >= self._snapshot.start
            and plan.start < self._snapshot.end
            and plan.window_end > self._valid_from
            and plan.duration <= MAX_PLANNED_DURATION
        )

    def _get_known(self) -> list[PlannedVisit]:
        nearby = self._index.get_overlapping(self._snapshot.start - 1, self._snapshot.end)
        return list(filter(self._is_in_range, nearby))

    def _is_listed(self, plan: PlannedVisit) -> bool:
        return _get_times(plan) in self._listed_times

    def _is_settled(self, plan: PlannedVisit) -> bool:
        result = plan.result
        return plan.window_start <= self._now and (plan.is_decided or bool(result.visit_ids))

    def _apply_event(self, plan: PlannedVisit, event: PlannedVisit) -> bool:
        """Apply `event` to its counterpart `plan`. Return False to treat them as unrelated."""
        if self._is_settled(plan):
            # A visit that took place is not expected again when its series moves to a later hour.
            was_attended = plan.result.outcome in KEPT_OUTCOMES or bool(plan.result.visit_ids)
            return was_attended and abs(event.start - plan.start) <= _SAME_DAY_DISTANCE
        if plan.duplicate_sources and _get_times(plan) != _get_times(event):
            # It stays with the sources that list the old times, until they move it too.
            return False
        self._update(plan, event)
        return True

    def _update(self, plan: PlannedVisit, event: PlannedVisit) -> None:
        """Copy the calendar data of `event` to `plan`, which keeps its id."""
        index = self._index
        has_moved = _get_times(plan) != _get_times(event)
        updated = replace(
            event,
            fixed_id=plan.fixed_id,
            duplicate_sources=plan.duplicate_sources,
            evidence=None if has_moved else plan.evidence,
            result=plan.result,
            delivery=plan.delivery,
        )
        if updated == plan:
            return
        updated = index.put(replace(updated, fixed_id=plan.id))
        index.mark_dirty(
            min(plan.window_start, updated.window_start), max(plan.window_end, updated.window_end)
        )
        if has_moved and (duplicate := self._find_duplicate(updated)):
            prefers_updated = updated.is_published and not duplicate.is_published
            retained, removed = (updated, duplicate) if prefers_updated else (duplicate, updated)
            sources = (*retained.duplicate_sources, removed.source, *removed.duplicate_sources)
            index.remove(removed)
            index.put(replace(retained, duplicate_sources=sources))

    def _withdraw_unlisted(self, unlisted: list[PlannedVisit]) -> None:
        """Withdraw the items of `unlisted` that are cancelled explicitly or still upcoming."""
        pairs = _pair_events(unlisted, self._cancellations, allow_moves=False)
        cancelled_ids = {plan.id for plan, _ in pairs}
        for plan in unlisted:
            if plan.id in cancelled_ids:
                self._index.withdraw(plan)
            else:
                self._index.handle_absence(plan, self._now)

    def _find_duplicate(self, event: PlannedVisit) -> PlannedVisit | None:
        """Return a planned visit of another source with the times of `event`."""
        duplicates = (
            plan
            for plan in self._index.get_overlapping(event.start - 1, event.end + 1)
            if _get_times(plan) == _get_times(event) and plan.source != event.source
        )
        return min(duplicates, key=lambda plan: plan.withdrawn, default=None)

    def _merge_with_duplicate(self, event: PlannedVisit) -> bool:
        """Record `event` on the same visit from another source. Return whether there is one."""
        duplicate = self._find_duplicate(event)
        if duplicate is None:
            return False
        if self._is_settled(duplicate):
            return True
        if duplicate.withdrawn or duplicate.source not in self._index.read_until:
            self._update(duplicate, event)
        elif event.source not in duplicate.duplicate_sources:
            sources = (*duplicate.duplicate_sources, event.source)
            self._index.put(replace(duplicate, duplicate_sources=sources))
        return True

    def _should_add(self, event: PlannedVisit, monitored_since: float) -> bool:
        if clip_intervals(self._index.erased_intervals, event.window_start, event.window_end):
            return False
        if event.start > self._now:
            return True
        was_monitored = 0 < monitored_since <= event.start
        is_relevant = was_monitored or event.window_end > self._previous_reading
        return is_relevant and not self._is_day_covered(event)

    def _is_day_covered(self, event: PlannedVisit) -> bool:
        """Return whether the past `event` may be an edited copy of a visit on record.

        That is so if a visit of the same day is no longer listed, or if another source covered
        the day before this one was configured.
        """
        index = self._index
        predates_source = event.start < index.configured_since[self._source]
        return any(
            abs(plan.start - event.start) <= _SAME_DAY_DISTANCE
            and plan.start <= self._now
            and plan.window_end > self._valid_from
            and not (plan.withdrawn or self._is_listed(plan))
            and (
                plan.source == self._source
                or plan.source not in index.read_until
                or predates_source
            )
            for plan in index.get_overlapping(event.start - DAY, event.start + DAY)
        )

    def _add(self, event: PlannedVisit) -> None:
        # A visit that was moved keeps the id that its original times hash to.
        while event.id in self._index.by_id:
            event = replace(event, fixed_id=f"{event.id}0")
        self._index.put(event)
        self._index.mark_dirty(event.window_start, event.window_end)


def _get_times(plan: PlannedVisit) -> Interval:
    return plan.start, plan.end


def _pair_events(
    known: list[PlannedVisit], events: list[PlannedVisit], *, allow_moves: bool
) -> list[tuple[PlannedVisit, PlannedVisit]]:
    """Return one-to-one pairs of an item of `known` and the item of `events` for the same visit."""
    # Some calendars give every occurrence of a series the same uid.
    ambiguous_uids = {
        uid
        for plans in (known, events)
        for uid, count in Counter(plan.uid for plan in plans).items()
        if count > 1
    }

    def get_uid(plan: PlannedVisit) -> str | None:
        return plan.uid if plan.uid and plan.uid not in ambiguous_uids else None

    # Each criterion is a key function and the largest difference between the start times.
    criteria: list[tuple[Callable[[PlannedVisit], Hashable], float]] = [
        (lambda plan: (*_get_times(plan), plan.summary), 0),
        (_get_times, 0),
    ]
    if allow_moves:
        by_summary = (lambda plan: plan.summary, _MAX_SHIFT_BY_SUMMARY)
        criteria = [(get_uid, 4 * MAX_PLANNED_DURATION), *criteria, by_summary]
    pairs = []
    unpaired = {plan.id: plan for plan in known}
    for get_key, max_shift in criteria:
        groups = defaultdict(list)
        for plan in unpaired.values():
            groups[get_key(plan)].append(plan)
        groups.pop(None, None)
        remaining_events = []
        for event in events:
            group = groups[get_key(event)]
            shifts = [abs(plan.start - event.start) for plan in group]
            if shifts and min(shifts) <= max_shift:
                plan = group.pop(shifts.index(min(shifts)))
                pairs.append((unpaired.pop(plan.id), event))
            else:
                remaining_events.append(event)
        events = remaining_events
    return pairs
