"""Reads planned visits from calendar entities and schedule helpers."""

import asyncio
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
import re
from typing import Any, cast

from homeassistant.components.calendar import CalendarEvent
from homeassistant.components.calendar.const import DATA_COMPONENT, CalendarEventStatus
from homeassistant.const import ATTR_ENTITY_ID, STATE_UNAVAILABLE, Platform
from homeassistant.core import HomeAssistant, State, split_entity_id
from homeassistant.helpers.entity_component import async_update_entity
from homeassistant.util import dt as dt_util

from ..config.options import Options, read_tolerances
from ..const import CONF_WORDS, LOGGER
from ..engine.planned_visits.calendar_sync import CalendarSnapshot
from ..engine.planned_visits.models import PlannedVisit
from ..engine.units import DAY, HOUR, MINUTE, Interval
from ..engine.visits.timeline import RETENTION_DAYS

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEK = timedelta(days=7)
_LOOKBACK = 7 * DAY
_FULL_LOOKBACK = RETENTION_DAYS * DAY
_FULL_READ_INTERVAL = 6 * HOUR
_READ_TIMEOUT = 30
_REFRESH_MARGIN = 30 * MINUTE
"""A calendar is refreshed this close to a visit's start, overdue time and window end."""
# Some calendars report no status for a cancelled event, and prefix its summary instead.
_CANCELLED_PREFIX = re.compile(
    r"\W*(cancell?ed|abgesagt|cancelad[oa]|annulée?|geannuleerd|afgezegd)\b", re.IGNORECASE
)


class CalendarClient:
    """Fetches calendar snapshots."""

    def __init__(self, hass: HomeAssistant, options: Options) -> None:
        self._hass = hass
        self._tolerances = read_tolerances(options)
        keywords = [
            re.escape(keyword.strip().casefold()) for keyword in options.get(CONF_WORDS, ())
        ]
        alternatives = "|".join(filter(None, keywords))
        self._keyword_pattern = re.compile(
            rf"(?<!\w)({alternatives})(?!\w)" if alternatives else ""
        )
        self._full_read_times: dict[str, float] = {}
        self._latest_plans: dict[str, list[PlannedVisit]] = {}

    async def async_get_snapshot(
        self, source: str, entity_id: str, now: float
    ) -> CalendarSnapshot | None:
        """Return a snapshot from the recent past to a day after `now`, or None on failure."""
        is_full_read = abs(now - self._full_read_times.get(source, 0.0)) >= _FULL_READ_INTERVAL
        period = (now - (_FULL_LOOKBACK if is_full_read else _LOOKBACK), now + DAY)
        is_calendar = split_entity_id(entity_id)[0] == Platform.CALENDAR
        read = self._async_read_calendar if is_calendar else self._async_read_schedule
        try:
            async with asyncio.timeout(_READ_TIMEOUT):
                # Remote Calendar fetches once a day, and would miss a change on the day itself.
                if is_calendar and self._has_current_plan(source, now):
                    await async_update_entity(self._hass, entity_id)
                state = self._hass.states.get(entity_id)
                if state is None or state.state == STATE_UNAVAILABLE:
                    return None
                snapshot = await read(source, state, period)
        except Exception as err:  # noqa: BLE001  # CalDAV raises its library's own exceptions.
            LOGGER.debug("Reading the events of %s failed with %s", entity_id, type(err).__name__)
            return None
        if is_full_read:
            self._full_read_times[source] = now
        if not snapshot.is_suspect:
            self._latest_plans[source] = snapshot.events
        return snapshot

    def _has_current_plan(self, source: str, now: float) -> bool:
        """Return whether a visit of `source` is about to begin or to be decided."""
        return any(
            abs(now - deadline) <= _REFRESH_MARGIN
            for plan in self._latest_plans.get(source, ())
            for deadline in (plan.start, plan.start + plan.grace_period, plan.window_end)
        )

    async def _async_read_calendar(
        self, source: str, state: State, period: Interval
    ) -> CalendarSnapshot:
        """Read the entity directly, because the action `get_events` omits the uid."""
        if (entity := self._hass.data[DATA_COMPONENT].get_entity(state.entity_id)) is None:
            raise LookupError(f"No calendar entity {state.entity_id}")
        events = await entity.async_get_events(self._hass, *map(_to_local_time, period))
        is_caldav = entity.platform.platform_name == "caldav"
        plans = [
            self._convert_event(source, event, is_caldav)
            for event in events
            if self._keyword_pattern.search(event.summary.casefold())
        ]
        return CalendarSnapshot(*period, plans, has_other_events=len(plans) < len(events))

    def _convert_event(self, source: str, event: CalendarEvent, is_caldav: bool) -> PlannedVisit:
        if isinstance(event.start, datetime) and isinstance(event.end, datetime):
            start, end = _to_interval(event.start, event.end)
            # The CalDAV integration gives a timed event without an end a duration of one day.
            if is_caldav and event.end - event.start == timedelta(days=1):
                end = start
        else:
            start, end = _to_interval(event.start_datetime_local, event.end_datetime_local)
        is_confirmed = event.status in (None, CalendarEventStatus.CONFIRMED)
        return replace(
            self._tolerances.create_planned_visit(
                source, start, end, event.summary, all_day=event.all_day
            ),
            uid=f"{event.uid} {event.recurrence_id or ''}" if event.uid else "",
            withdrawn=not is_confirmed or _CANCELLED_PREFIX.match(event.summary) is not None,
        )

    async def _async_read_schedule(
        self, source: str, state: State, period: Interval
    ) -> CalendarSnapshot:
        response = await self._hass.services.async_call(
            state.domain,
            "get_schedule",
            {ATTR_ENTITY_ID: state.entity_id},
            blocking=True,
            return_response=True,
        )
        week = cast("dict[str, dict[str, Any]]", response)[state.entity_id]
        start, end = map(_to_local_time, period)
        blocks = _expand_schedule(week, start.date() - _WEEK, end.date() + _WEEK)
        plans = [
            self._tolerances.create_planned_visit(
                source, *_to_interval(block_start, block_end), state.name
            )
            for block_start, block_end in blocks
            if start < block_end and block_start < end and block_end - block_start < _WEEK
        ]
        return CalendarSnapshot(*period, plans, keeps_past=False)


def _to_local_time(timestamp: float) -> datetime:
    return dt_util.as_local(dt_util.utc_from_timestamp(timestamp))


def _to_interval(start: datetime, end: datetime) -> Interval:
    """Return the timestamps of `start` and `end`.

    A `start` in the hour that daylight saving time skips resolves to one hour later. The end then
    moves with it, so that the duration is kept.
    """
    resolved = start.astimezone(UTC).astimezone(start.tzinfo)
    if resolved.replace(tzinfo=None) == start.replace(tzinfo=None):
        return start.timestamp(), end.timestamp()
    return start.timestamp(), start.timestamp() + (end - start).total_seconds()


def _expand_schedule(
    week: dict[str, Any], first_day: date, last_day: date
) -> list[tuple[datetime, datetime]]:
    """Return the blocks of the schedule `week` on these days. Blocks merge across midnight."""
    zone = dt_util.get_default_time_zone()
    blocks: list[tuple[datetime, datetime]] = []
    for offset in range((last_day - first_day).days + 1):
        day = first_day + timedelta(days=offset)
        for block in week[_WEEKDAYS[day.weekday()]]:
            start = datetime.combine(day, block["from"], zone)
            if block["to"] == time.max:
                end = dt_util.start_of_local_day(day + timedelta(days=1))
            else:
                end = datetime.combine(day, block["to"], zone)
            if blocks and block["from"] == time.min and blocks[-1][1] == start:
                start = blocks.pop()[0]
            blocks.append((start, end))
    return blocks
