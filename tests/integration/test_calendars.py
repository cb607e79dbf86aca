"""Reading planned visits from calendars and schedules."""

import asyncio
from datetime import date, datetime, timedelta
import json

from homeassistant.components.calendar import CalendarEvent
from homeassistant.components.calendar.const import CalendarEventStatus
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import async_fire_time_changed

from custom_components.visitor_detection.sources.calendar import CalendarClient

from .calendar_harness import build_event
from .harness import format_local_time, get_timestamp
from .test_format_2 import load_fixture

BOTH = ["calendar.rota", "calendar.family"]
ID_SCHEMES = {
    "plain": lambda _: {},
    "caldav": lambda day: {"uid": "series@dav", "recurrence_id": f"2026-03-0{2 + day} 09:00+01:00"},
    "caldav without recurrence ids": lambda _: {"uid": "series@dav"},
    "google": lambda day: {
        "uid": "series@google.com",
        "recurrence_id": f"series_2026030{2 + day}T080000Z",
        "rrule": "FREQ=DAILY",
        "status": CalendarEventStatus.CONFIRMED,
    },
}


class DAVError(Exception):
    """Stands in for the CalDAV library's exceptions, which the integration does not wrap."""


@pytest.mark.slow
@pytest.mark.parametrize("get_ids", ID_SCHEMES.values(), ids=ID_SCHEMES)
async def test_event_keeps_its_id_until_decided_and_is_then_immutable(
    unconfigured_harness, get_ids
):
    calendar_harness = unconfigured_harness
    tomorrow = build_event("09:00", "09:30", day=1, **get_ids(1))
    calendar_harness.care_calendar.events = [build_event("09:00", "09:30", **get_ids(0)), tomorrow]
    await calendar_harness.set_up()
    await calendar_harness.advance_to("09:20")
    calendar_harness.care_calendar.events[0] = build_event(
        "09:00", "09:30", "Morning call", **get_ids(0)
    )
    await calendar_harness.advance_to("09:36")
    calendar_harness.care_calendar.events[0] = build_event(
        "11:00", "11:30", "Morning call", **get_ids(0)
    )
    await calendar_harness.advance_to("12:05")
    before = await calendar_harness.get_planned_visits()
    del calendar_harness.care_calendar.events[0]
    await calendar_harness.advance_to("12:25")
    assert calendar_harness.event_types == ["overdue", "changed", "overdue", "not_seen"]
    assert len({event["call_id"] for event in calendar_harness.events}) == 1
    assert await calendar_harness.get_planned_visits() == before
    assert (before[0]["planned_start"], before[0]["summary"]) == (
        format_local_time(get_timestamp("11:00")),
        "Morning call",
    )


async def test_event_deleted_before_it_ends_has_no_outcome(calendar_harness):
    await calendar_harness.advance_to("09:10")
    calendar_harness.care_calendar.events = [build_event("09:00", "09:30", day=1)]
    await calendar_harness.advance_to("10:10")
    assert (calendar_harness.event_types, await calendar_harness.get_planned_visits()) == ([], [])


async def test_empty_answer_cancels_nothing(calendar_harness):
    await calendar_harness.advance_to("08:30")
    calendar_harness.care_calendar.events.clear()
    await calendar_harness.advance_to("10:10")
    assert calendar_harness.event_types == ["overdue", "not_seen"]


async def test_calendar_is_refreshed_before_visit_is_reported_missing(calendar_harness):
    """The calendar stands in for Remote Calendar, which shows changes only after a refresh."""
    await calendar_harness.advance_to("09:10")
    calendar_harness.care_calendar.events_after_refresh = [build_event("11:00", "11:30")]
    await calendar_harness.advance_to("10:10")
    assert calendar_harness.event_types == []


@pytest.mark.parametrize(("platform", "outcome"), [("caldav", "seen"), ("test", "short")])
async def test_caldav_event_without_end_is_never_short(unconfigured_harness, platform, outcome):
    calendar_harness = unconfigured_harness
    start = dt_util.as_local(dt_util.utc_from_timestamp(get_timestamp("09:00")))
    calendar_harness.care_calendar.events = []
    await calendar_harness.set_up()
    calendar_harness.care_calendar.platform.platform_data.platform_name = platform
    calendar_harness.care_calendar.events = [
        CalendarEvent(start, start + timedelta(days=1), "Carer")
    ]
    await calendar_harness.detect_visit("09:00", "09:20")
    await calendar_harness.advance_to("09:40")
    assert calendar_harness.event_types == [outcome]


@pytest.mark.parametrize("expected_lingering_timers", [True])  # The schedule helper's own timer.
@pytest.mark.parametrize("entity_id", ["calendar.rota", "schedule.night"])
async def test_event_in_skipped_hour_keeps_its_duration(unconfigured_harness, hass, entity_id):
    await hass.config.async_set_time_zone("Europe/Berlin")
    start = datetime(2026, 3, 29, 2, 30, tzinfo=dt_util.get_default_time_zone())
    unconfigured_harness.care_calendar.events = [
        CalendarEvent(start, start.replace(hour=3, minute=0), "Carer")
    ]
    await unconfigured_harness.add_calendars()
    week = {"name": "Night", "sunday": [{"from": "02:30", "to": "03:00"}]}
    await async_setup_component(hass, "schedule", {"schedule": {"night": week}})
    snapshot = await CalendarClient(hass, {}).async_get_snapshot(
        "source", entity_id, start.timestamp() - 3600
    )
    assert (snapshot.events[-1].start, snapshot.events[-1].duration) == (start.timestamp(), 1800)


async def test_format_1_outcomes_survive_deletion_of_their_events(
    unconfigured_harness, hass_storage
):
    calendar_harness = unconfigured_harness
    fixture = load_fixture("format_1_auto")
    # The fixture's source is a schedule, for which a calendar stands in here.
    files = json.dumps(fixture["files"]).replace("schedule.care", "calendar.rota")
    hass_storage.update(json.loads(files))
    calendar_harness.home.set_time(fixture["now"])
    now = dt_util.now()
    calendar_harness.care_calendar.events = [
        CalendarEvent(now + timedelta(hours=9), now + timedelta(hours=10), "Next")
    ]
    await calendar_harness.add_calendars()
    await calendar_harness.home.set_up(**fixture["options"] | {"plans": ["calendar.rota"]})
    await calendar_harness.home.advance_by(minutes=20, step=600)
    expected = [planned_visit["outcome"] for planned_visit in fixture["log"]["planned_visits"]]
    assert "seen" in expected
    assert await calendar_harness.get_outcomes() == expected
    assert calendar_harness.event_types == []


async def test_only_confirmed_events_with_keyword_are_planned_visits(unconfigured_harness):
    unconfigured_harness.care_calendar.events = [
        build_event("08:10", "08:15", "Lunch with CARE agency"),
        build_event("08:15", "08:20", "Careers fair"),
        build_event("08:20", "08:25", "Care", status=CalendarEventStatus.TENTATIVE),
        build_event("08:25", "08:30", "Canceled: Care"),
        build_event("08:30", "08:35", "Nurse (c++)"),
        build_event("08:35", "08:40", ""),
    ]
    await unconfigured_harness.set_up(words=["care", " C++ ", ""])
    await unconfigured_harness.advance_to("09:30")
    summaries = [
        planned_visit["summary"]
        for planned_visit in await unconfigured_harness.get_planned_visits()
    ]
    assert summaries == ["Lunch with CARE agency", "Nurse (c++)"]


async def test_event_in_two_calendars_is_one_planned_visit(unconfigured_harness):
    calendar_harness = unconfigured_harness
    calendar_harness.family.events = [build_event("09:00", "09:30", "Mum's carer")]
    await calendar_harness.set_up(plans=BOTH)
    await calendar_harness.advance_to("10:00")
    calendar_harness.care_calendar.events.clear()
    await calendar_harness.advance_to("10:40")
    assert (calendar_harness.event_types, await calendar_harness.get_outcomes()) == (
        ["overdue", "not_seen"],
        ["not_seen"],
    )


@pytest.mark.slow
@pytest.mark.parametrize("error", [HomeAssistantError(), DAVError(), TimeoutError()])
async def test_failing_calendar_loses_no_event_and_blocks_no_other(unconfigured_harness, error):
    calendar_harness = unconfigured_harness
    calendar_harness.family.events = [build_event("08:30", "08:45", "Nurse")]
    calendar_harness.care_calendar.error = error
    await calendar_harness.set_up(plans=BOTH)
    await calendar_harness.advance_to("10:00")
    assert [
        planned_visit["summary"] for planned_visit in await calendar_harness.get_planned_visits()
    ] == ["Nurse"]
    assert calendar_harness.home.get_state("status") == "watching"
    calendar_harness.care_calendar.error = None
    await calendar_harness.advance_to("10:20")
    assert calendar_harness.event_types == ["overdue", "not_seen", "not_seen"]


async def test_hanging_calendar_blocks_no_other(unconfigured_harness, hass):
    calendar_harness = unconfigured_harness
    calendar_harness.family.events = [build_event("08:30", "08:45", "Nurse")]
    await calendar_harness.set_up(plans=BOTH)
    await calendar_harness.advance_to("08:40")
    calendar_harness.care_calendar.release_event = asyncio.Event()
    calendar_harness.home.set_time(get_timestamp("09:20"))
    async_fire_time_changed(hass)
    await calendar_harness.home.wait_for_condition(lambda: calendar_harness.events)
    assert calendar_harness.events[0]["summary"] == "Nurse"
    calendar_harness.care_calendar.release_event.set()


@pytest.mark.slow
async def test_events_before_calendar_was_configured_are_decided_silently(
    unconfigured_harness, hass
):
    calendar_harness = unconfigured_harness
    entries = hass.config_entries
    await calendar_harness.set_up(plans=[])
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.advance_to("10:00")
    entries.async_update_entry(
        calendar_harness.home.entry, options=calendar_harness.home.entry.options | {"plans": BOTH}
    )
    await calendar_harness.home.restart(seconds=1)
    (planned_visit,) = await calendar_harness.get_planned_visits()
    assert (calendar_harness.event_types, planned_visit["outcome"], planned_visit["announced"]) == (
        [],
        "seen",
        None,
    )
    assert calendar_harness.home.get_state("care_week") == "0.5"


@pytest.mark.slow
async def test_timed_event_has_priority_over_all_day_event(calendar_harness):
    calendar_harness.care_calendar.events.append(
        CalendarEvent(date(2026, 3, 2), date(2026, 3, 3), "Cleaner")
    )
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.detect_visit("10:00", "10:30")
    await calendar_harness.advance_to("10:50")
    published = [
        (event["summary"], event["outcome"], event["start"]) for event in calendar_harness.events
    ]
    assert published == [
        ("Carer", "seen", format_local_time(get_timestamp("09:00"))),
        ("Cleaner", "seen", format_local_time(get_timestamp("10:00"))),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("expected_lingering_timers", [True])  # The schedule helper's own timer.
async def test_schedule_blocks_merge_across_midnight(harness, fake_detector, hass):
    week = {
        "name": "Care",
        "monday": [{"from": "06:00", "to": "07:00"}, {"from": "22:00", "to": "24:00"}],
        "tuesday": [{"from": "00:00", "to": "02:00"}],
    }
    await async_setup_component(hass, "schedule", {"schedule": {"care": week}})
    await harness.set_up(plans=["schedule.care"])
    await harness.advance_by(hours=20, step=1800)
    (plan,) = (await harness.get_log())["planned_visits"]
    assert (plan["planned_start"], plan["planned_end"]) == (
        format_local_time(get_timestamp("22:00")),
        format_local_time(get_timestamp("02:00", 1)),
    )
    assert (plan["summary"], len(harness.events)) == ("Care", 1)
    assert dt_util.parse_datetime(plan["announced"]).timestamp() > get_timestamp("02:30", 1)
