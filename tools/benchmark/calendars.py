"""An in-memory calendar of planned visits, which adds almost nothing to the measurements."""

from datetime import datetime
from typing import override

from homeassistant.components.calendar import CalendarEntity, CalendarEvent
from homeassistant.components.calendar.const import DATA_COMPONENT
from homeassistant.core import HomeAssistant
from homeassistant.util.dt import utc_from_timestamp

from visitor_detection.engine.units import Interval

from .harness import BenchmarkHarness


class _CareCalendar(CalendarEntity):
    _attr_name = "Rota"
    _attr_should_poll = False
    event = None

    def __init__(self, plans: list[Interval]) -> None:
        self._events = [
            CalendarEvent(utc_from_timestamp(start), utc_from_timestamp(end), "Carer")
            for start, end in plans
        ]

    @override
    async def async_get_events(
        self, hass: HomeAssistant, start_date: datetime, end_date: datetime
    ) -> list[CalendarEvent]:
        return [
            event for event in self._events if start_date < event.end and event.start < end_date
        ]


async def add_care_calendar(harness: BenchmarkHarness) -> None:
    """Add a calendar of the home's planned visits to the entry's options, and reload it."""
    entries = harness.hass.config_entries
    calendar = _CareCalendar(harness.home.plans)
    await harness.hass.data[DATA_COMPONENT].async_add_entities([calendar])
    options = {**harness.entry.options, "plans": [calendar.entity_id]}
    entries.async_update_entry(harness.entry, options=options)
    await entries.async_reload(harness.entry.entry_id)
