"""The behaviour of core's calendar component on which `runtime/calendar_workarounds.py` depends."""

from copy import deepcopy
from dataclasses import MISSING, fields
from datetime import UTC, datetime
from unittest.mock import patch

from homeassistant.components.calendar import CalendarEntity, CalendarEvent
from homeassistant.exceptions import HomeAssistantError
from homeassistant.util import dt as dt_util
import pytest

from custom_components.visitor_detection.calendar import VisitCalendar
from custom_components.visitor_detection.runtime.calendar_workarounds import (
    TriggerQuery,
    create_event,
)

from .harness import capture_triggers, get_timestamp


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0, 3600, -600])
async def test_trigger_queries_are_recognised_with_their_offset(home, fake_detector, hass, offset):
    """This also fails if a visit makes core repeat the query of a window."""
    queries = []

    async def record_query(_entity, _hass, start, end):
        queries.append(TriggerQuery.from_window(start.timestamp(), end.timestamp(), home.now))
        return []

    trigger = {"trigger": "calendar", "entity_id": home.get_entity_id("visits"), "offset": offset}
    with patch.object(VisitCalendar, "async_get_events", record_query):
        await capture_triggers(hass, start=trigger)
        await home.advance_by(minutes=10)
        fake_detector.set_candidates((get_timestamp("08:05"), None))
        await home.advance_by(minutes=25)
    await hass.services.async_call("automation", "turn_off", {"entity_id": "all"}, blocking=True)
    assert home.get_state("visits") == "on"
    assert [query.offset for query in queries] == [offset] * 3


async def test_calendar_never_requests_refetch(home, fake_detector):
    with patch.object(CalendarEntity, "async_update_event_listeners") as update_listeners:
        await home.advance_by(minutes=10)
        fake_detector.set_candidates((get_timestamp("08:05"), get_timestamp("08:10")))
        await home.advance_by(minutes=2)
        await home.call_action(
            "add_visit", start=get_timestamp("07:00"), end=get_timestamp("07:30")
        )
    assert len(await home.get_visits()) == 2
    update_listeners.assert_not_called()


async def test_unvalidated_event_equals_constructed_one(harness):
    interval = (get_timestamp("09:00"), get_timestamp("09:30"))
    start, end = (dt_util.as_local(dt_util.utc_from_timestamp(time)) for time in interval)
    expected = CalendarEvent(start, end, "Visit", "Tea", uid="v1")
    assert create_event("v1", interval, "Visit", "Tea", None) == expected
    delayed = create_event(
        "v1", interval, "Visit", "Tea", (get_timestamp("09:20"), get_timestamp("09:50"))
    )
    assert delayed.as_dict() == expected.as_dict()
    assert deepcopy(delayed).start is delayed.start
    # A field with a default factory has no class attribute, so it would be left unset.
    assert all(field.default_factory is MISSING for field in fields(CalendarEvent))


async def test_core_rejects_event_in_repeated_hour(harness):
    """Once core accepts this event, `create_event` can call the constructor."""
    start = datetime(2026, 10, 25, 0, 50, tzinfo=UTC)
    end = datetime(2026, 10, 25, 1, 10, tzinfo=UTC)
    with pytest.raises(HomeAssistantError, match="duration"):
        CalendarEvent(start, end, "Visit")
    event = create_event("v1", (start.timestamp(), end.timestamp()), "Visit", None, None)
    assert event.as_dict()["start"] == "2026-10-25T02:50:00+02:00"
    assert event.as_dict()["end"] == "2026-10-25T02:10:00+01:00"
