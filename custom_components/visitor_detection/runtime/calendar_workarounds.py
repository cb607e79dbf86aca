"""Everything in the Visits calendar that depends on the internals of core's calendar component.

A calendar trigger queries the next 15 minutes every 15 minutes, and fires at the event starts or
ends in that window. A visit is known only after it has started, and core has no call that fires a
trigger for a past time. So a trigger's query is recognised by its length, and is answered with
events whose trigger times are 15 minutes after the visit's events, while `start` and `end` keep
the true times.

The trigger's offset is inferred from the position of the window at the time of the query. The
entity must therefore never call `async_update_event_listeners`: from Home Assistant 2027.1 that
repeats the query later, which would give a wrong offset and drop the queued events.

`tests/integration/test_calendar_workarounds.py` fails if core no longer behaves as assumed here.
"""

from dataclasses import dataclass
from datetime import datetime
import math
from typing import Self, override

from homeassistant.components.calendar import CalendarEvent
from homeassistant.components.calendar.trigger import UPDATE_INTERVAL
from homeassistant.util import dt as dt_util

from ..engine.events import VisitEventType
from ..engine.queries import VisitQueries
from ..engine.units import DAY, MINUTE, Interval
from ..engine.visits.models import Visit

_POLL_INTERVAL = UPDATE_INTERVAL.total_seconds()
_QUERY_LENGTH = _POLL_INTERVAL + 1
"""Core adds one second to the window. A late timer lengthens it further."""
_NEVER = 0.0
"""A trigger time that lies in no window."""


class _SharedDatetime(datetime):
    """A datetime that is not copied: core deep-copies each listed event on the event loop."""

    __slots__ = ()

    def __deepcopy__(self, _memo: object) -> Self:
        return self


class _DelayedTriggerEvent(CalendarEvent):
    """An event that overrides the two properties from which triggers take their times."""

    trigger_times: Interval

    @property
    @override
    def start_datetime_local(self) -> datetime:
        return dt_util.as_local(dt_util.utc_from_timestamp(self.trigger_times[0]))

    @property
    @override
    def end_datetime_local(self) -> datetime:
        return dt_util.as_local(dt_util.utc_from_timestamp(self.trigger_times[1]))


def create_event(
    uid: str,
    interval: Interval,
    summary: str,
    description: str | None,
    trigger_times: Interval | None,
) -> CalendarEvent:
    """Return a calendar event. With `trigger_times`, triggers fire at those times instead.

    This skips the constructor's validation, which is slow and compares wall-clock times, so that it
    rejects a valid event during the repeated hour at the end of daylight saving time.
    """
    event = object.__new__(_DelayedTriggerEvent if trigger_times else CalendarEvent)
    if trigger_times:
        vars(event)["trigger_times"] = trigger_times
    time_zone = dt_util.get_default_time_zone()
    event.start = _SharedDatetime.fromtimestamp(interval[0], time_zone)
    event.end = _SharedDatetime.fromtimestamp(interval[1], time_zone)
    event.uid = uid
    event.summary = summary
    event.description = description
    return event


@dataclass(frozen=True)
class TriggerQuery:
    """A calendar trigger's query. `start` and `end` are shifted back by `offset` seconds."""

    start: float
    end: float
    offset: float

    @classmethod
    def from_window(cls, start: float, end: float, now: float) -> Self | None:
        """Return the query from `start` to `end`, or None if its length is not a trigger's."""
        if not _QUERY_LENGTH <= end - start < _POLL_INTERVAL + MINUTE:
            return None
        return cls(start, end, round(now + _QUERY_LENGTH - end))

    def find_visits(self, queries: VisitQueries) -> list[tuple[Visit, Interval]]:
        """Return the visits that overlap the window or trigger in it, with their trigger times."""
        candidates = (
            (visit, self._get_trigger_times(queries, visit))
            for visit in queries.get_visits(self.start - DAY, self.end)
        )
        return [
            (visit, trigger_times)
            for visit, trigger_times in candidates
            if visit.end_or_inf > self.start
            or any(self.start <= time < self.end for time in trigger_times)
        ]

    def _get_trigger_times(self, queries: VisitQueries, visit: Visit) -> Interval:
        """Return the start and end to report to the trigger, which adds its offset to them."""
        published = queries.get_published_state(visit.id)
        if self.offset < 0:
            return _NEVER, _NEVER
        if published is None:
            return visit.start, visit.end or _NEVER
        start = self._delay_time(visit.start, published.started_at)
        if published.last_event_type is VisitEventType.STARTED or visit.end is None:
            return start, _NEVER
        return start, self._delay_time(visit.end, published.ended_at)

    def _delay_time(self, time: float, published_at: float | None) -> float:
        """Return `time`, delayed so that it triggers no sooner than a poll after `published_at`."""
        return max(time, math.ceil(published_at or 0) + _POLL_INTERVAL - self.offset)
