"""Every release must load all data of storage format 2.

Release 2.0 wrote both fixtures from simulated homes, and each `*_shown.json` holds what it then
returned. Never edit or regenerate them.

- `format_2`: one resident, a calendar, corrections and a pause.
- `format_2_couple`: two residents with phones, a lock, a doorbell, a people counter, known
  visitors, two calendars, every kind of answer, an ongoing visit and undelivered events.
"""

from datetime import date, datetime
import json
from pathlib import Path

from homeassistant.components.calendar import CalendarEvent
from homeassistant.helpers import entity_registry as er
import pytest
from pytest_homeassistant_custom_component.common import MockConfigEntry, MockUser

from custom_components.visitor_detection.const import DOMAIN

from .calendar_harness import CalendarHarness

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
USER_ID = "0123456789abcdef0123456789abcdef"
REWORDED = {"this call": "this planned visit", "was the call": "was the planned one"}
"""The current wording for phrases in the messages of release 2.0."""


def load_fixture(name):
    return json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def parse_event(event):
    """Return the `CalendarEvent` for an event of the fixture's `calendars`."""
    parse = datetime.fromisoformat if "T" in event["start"] else date.fromisoformat
    start = parse(event["start"])
    return CalendarEvent(start, parse(event["end"]), event["summary"], uid=event["uid"])


def select_keys(actual, expected):
    """Return `actual` without the dictionary keys that were added after `expected` was written."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_keys(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_keys, actual, expected, strict=True))
    return actual


async def start_entry(harness, hass_storage, fixture):
    hass_storage.update(fixture["files"])
    harness.entry = MockConfigEntry(domain=DOMAIN, **fixture["entry"])
    harness.entry.add_to_hass(harness.hass)
    await harness.load_entry()


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True], ids=["migrated", "saved and reloaded"])
async def test_single_resident_fixture_keeps_visits_outcomes_and_gaps(
    harness, hass, hass_storage, restart
):
    fixture = load_fixture("format_2")
    expected = load_fixture("format_2_shown")
    harness.set_time(fixture["now"])
    for entity_id in fixture["entry"]["options"]["entity_ids"].values():
        harness.set_state(entity_id, "off")
    await start_entry(harness, hass_storage, fixture)
    if restart:
        await harness.restart()

    log = await harness.call_action("get_visits", start="2025-01-01T01:00:00+01:00")
    visit_keys = ("visit_id", "start", "end", "source", "confidence")
    plan_keys = ("planned_start", "summary", "outcome")
    assert [[visit[key] for key in visit_keys] for visit in log["visits"]] == expected["visits"]
    assert [[plan[key] for key in plan_keys] for plan in log["planned_visits"]] == expected["plans"]
    assert [[gap["start"], gap["end"]] for gap in log["gaps"]] == expected["gaps"]
    entities = er.async_entries_for_config_entry(er.async_get(hass), harness.entry.entry_id)
    assert {entity.unique_id for entity in entities} >= set(expected["entities"])
    assert hass.services.async_services_for_domain(DOMAIN).keys() >= set(expected["actions"])
    assert harness.events == []


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True], ids=["migrated", "saved and reloaded"])
async def test_couple_fixture_returns_same_log(harness, hass, hass_storage, restart):
    fixture = load_fixture("format_2_couple")
    expected = load_fixture("format_2_couple_shown")
    harness.set_time(fixture["now"])
    MockUser(id=USER_ID, name="Relative").add_to_hass(hass)
    for entity_id, (state, attributes) in fixture["states"].items():
        harness.set_state(entity_id, state, **attributes)
    calendar_harness = CalendarHarness(harness, None)
    for calendar in (calendar_harness.care_calendar, calendar_harness.family):
        calendar.events = [parse_event(event) for event in fixture["calendars"][calendar.name]]
    await calendar_harness.add_calendars()
    await start_entry(harness, hass_storage, fixture)
    if restart:
        await harness.restart()

    log = await harness.call_action(
        "get_visits", start=0.0, include_corrections=True, include_rejected=True
    )
    for planned_visit in expected["log"]["planned_visits"]:
        for old, new in REWORDED.items():
            planned_visit["message"] = planned_visit["message"].replace(old, new)
    assert select_keys(log, expected["log"]) == expected["log"]
    for key in ("last_visit", "visits_week", "multiscale_entropy", "threshold", "pause"):
        assert harness.get_state(key) == expected["states"][key]
