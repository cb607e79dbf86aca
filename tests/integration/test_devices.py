"""Phones, tags, locks and motion events, tested from their states through the real detector."""

from datetime import datetime
from operator import itemgetter

from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
)

from custom_components.visitor_detection.engine.units import DAY, HOUR, MINUTE
from tools.simulator import Scenario, simulate
from tools.simulator.devices import LOCK, add_lock

from .harness import START, STATES, build_options
from .test_actions import create_user_context

pytestmark = pytest.mark.slow

START_TIME = START.timestamp()
TRAINING_END = START_TIME + 2 * DAY + HOUR
PHONE = "device_tracker.nurse"
TAG = "tag.cleaner"


@pytest.fixture(scope="module")
def simulated_home():
    scenario = Scenario(seed=3, days=5, start=START_TIME, sensors="very-slow", carer_visits=2)
    return simulate(scenario)


def get_detectable_visits(home):
    """Return the simulated visits of over 15 minutes between training and the last hour."""
    end = home.changes[-1][0] - HOUR
    return [
        visit for visit in home.visits if TRAINING_END < visit.start < visit.end - 15 * MINUTE < end
    ]


def convert_to_states(changes):
    return [(time, entity_id, STATES[reading], {}) for time, entity_id, reading in changes]


def format_event_state(time):
    return dt_util.utc_from_timestamp(time).isoformat(timespec="milliseconds")


async def replay_states(harness, states):
    for time, entity_id, state, attributes in sorted(states, key=itemgetter(0)):
        await harness.advance_to((time - 10) // (6 * HOUR) * 6 * HOUR + 10, 6 * HOUR)
        harness.set_time(time)
        harness.set_state(entity_id, state, **attributes)
    await harness.advance_by(minutes=2)


def find_logged_visit(true_visit, visits):
    """Return the logged visit that starts within 3 minutes of `true_visit`, or {}."""
    for visit in visits:
        if abs(datetime.fromisoformat(visit["start"]).timestamp() - true_visit.start) < 3 * MINUTE:
            return visit
    return {}


async def test_phone_and_tag_name_visits_for_permitted_users(harness, hass, simulated_home):
    first, second, *others = get_detectable_visits(simulated_home)
    nurse = {"friendly_name": "Nurse"}
    cleaner = {"friendly_name": "Cleaner"}
    harness.set_state(PHONE, "not_home", **nurse)
    harness.set_state(TAG, "unknown", **cleaner)
    await harness.set_up(guests=[PHONE, TAG], **build_options(simulated_home.layout))
    device_states = [
        (first.start - 60, PHONE, "home", nurse),
        (first.end + 60, PHONE, "not_home", nurse),
        (second.start + 30, TAG, format_event_state(second.start + 30), cleaner),
        (others[0].start + 20, TAG, "unavailable", cleaner),
        (others[0].start + 40, TAG, format_event_state(second.start + 30), cleaner),
    ]
    await replay_states(harness, convert_to_states(simulated_home.changes) + device_states)

    visits = await harness.get_visits()
    assert [find_logged_visit(true_visit, visits)["name"] for true_visit in (first, second)] == [
        "Nurse",
        "Cleaner",
    ]
    assert sum("name" in visit for visit in visits) == 2
    reader = create_user_context(
        hass, {"entity_ids": {harness.get_entity_id("visits"): True, PHONE: True}}
    )
    response = await harness.call_action("get_visits", reader, start=0.0)
    assert len(response["visits"]) == len(visits)
    assert "Nurse" not in str(response)
    assert "Cleaner" not in str(response)


async def test_recorded_lock_confirms_and_names_visits(recorder, harness, hass, simulated_home):
    home = add_lock(simulated_home, relock_delay=30, keep_contact=False)
    *_, named, by_keypad = sorted(
        get_detectable_visits(home), key=lambda true_visit: true_visit.end - true_visit.start
    )
    states = convert_to_states(change for change in home.changes if change[1] != LOCK)
    for time, _, unlocked in (change for change in home.changes if change[1] == LOCK):
        user_name = "Nurse" if abs(time - named.start) < MINUTE else "Keypad"
        state, changed_by = ("unlocked", user_name) if unlocked else ("locked", "Auto Lock")
        states.append((time, LOCK, state, {"changed_by": changed_by}))
    await replay_states(harness, states)
    await async_wait_recording_done(hass)
    await harness.set_up(**build_options(home.layout))

    visits = await harness.get_visits()
    found = [find_logged_visit(true_visit, visits) for true_visit in (named, by_keypad)]
    assert [visit.get("name") for visit in found] == ["Nurse", None]
    assert all(visit["door_confirmed"] for visit in found)


async def test_motion_event_entities_detect_visits(harness):
    home = simulate(Scenario(seed=2, days=5, start=START_TIME, sensors="medium", carer_visits=2))
    options = build_options(home.layout)
    events = {key: key.replace("binary_sensor.", "event.") for key in home.layout.sensors}
    for room in options["rooms"]:
        room["sensors"] = [events[key] for key in room["sensors"]]
    for entity_id in events.values():
        harness.set_state(entity_id, "unknown")
    await harness.set_up(**options)
    states = convert_to_states(change for change in home.changes if change[1] not in events)
    states += [
        (time, events[key], format_event_state(time), {"event_type": "motion" if on else "cleared"})
        for time, key, on in home.changes
        if key in events and on is not None
    ]
    await replay_states(harness, states)

    assert harness.get_state("status") == "watching"
    visits = await harness.get_visits()
    true_visits = get_detectable_visits(home)
    assert (
        sum(bool(find_logged_visit(true_visit, visits)) for true_visit in true_visits)
        >= len(true_visits) / 2
        > 0
    )
    assert len(visits) <= len(home.visits)
