"""Locks, events, counters and trackers yield the same changes live and from the recorder."""

from homeassistant.helpers import entity_registry as er
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
)

from custom_components.visitor_detection.config.options import read_layout
from custom_components.visitor_detection.engine.preprocessing.frames import JAMMED, UNLATCHED
from custom_components.visitor_detection.engine.preprocessing.state_parsers import extract_name
from custom_components.visitor_detection.sources.recorder import async_read_history
from custom_components.visitor_detection.sources.state_listener import StateListener
from custom_components.visitor_detection.sources.zone import Zone

from .harness import START

LOCK = "lock.front"
EVENT = "event.hall"
TAG = "tag.carer"
COUNT = "sensor.people"
PHONE = "device_tracker.anna"
RESIDENT = "person.resident"
OPTIONS = {
    "rooms": [{"name": "Hall", "code": 1, "sensors": [EVENT]}],
    "doors": [LOCK],
    "counters": [COUNT],
    "guests": [PHONE, TAG],
    "person": [RESIDENT],
}
BASE_TIME = START.timestamp() + 1000


def build_lock_state(state, name):
    return state, {"changed_by": name}


def build_event_state(second, kind="motion", **attributes):
    fired_at = dt_util.utc_from_timestamp(BASE_TIME + second).isoformat(timespec="milliseconds")
    return fired_at, {"event_type": kind, **attributes}


def build_state(state):
    return state, {}


# Each case: entity id, initial state, later states by offset in seconds, and expected readings.
CASES = {
    "name changes with the unlocking": (
        LOCK,
        build_lock_state("locked", "Auto Lock"),
        {
            10: build_lock_state("unlocking", "Anna"),
            12: build_lock_state("unlocked", "Anna"),
            40: build_lock_state("locked", "Auto Lock"),
        },
        [(10, "Anna"), (40, False)],
    ),
    "stale name is ignored": (
        LOCK,
        build_lock_state("locked", "Anna"),
        {
            10: build_lock_state("unlocked", "Anna"),
            40: build_lock_state("locked", "Ben"),
            45: build_lock_state("unlocked", "Ben"),
        },
        [(10, True), (40, False), (45, True)],
    ),
    "name changes shortly before, shortly after, or long after": (
        LOCK,
        build_lock_state("locked", "Ben"),
        {
            9: build_lock_state("locked", "Anna"),
            10: build_lock_state("unlocked", "Anna"),
            40: build_lock_state("locked", "Anna"),
            100: build_lock_state("unlocked", "Anna"),
            130: build_lock_state("unlocked", "Ben"),
            900: build_lock_state("unlocked", "Cleo"),
        },
        [(10, "Anna"), (40, False), (100, True), (130, "Ben")],
    ),
    "name restored after an outage is ignored": (
        LOCK,
        build_lock_state("locked", "Anna"),
        {
            10: build_state("unavailable"),
            20: build_lock_state("locked", "Anna"),
            22: build_lock_state("unlocked", "Anna"),
        },
        [(10, None), (20, False), (22, True)],
    ),
    "unlock method is ignored": (
        LOCK,
        build_lock_state("locked", "Anna"),
        {10: build_lock_state("unlocked", "Keypad"), 20: build_lock_state("jammed", "Keypad")},
        [(10, True), (20, JAMMED)],
    ),
    "each unlatching is reported once, with its name": (
        LOCK,
        build_lock_state("locked", "Anna"),
        {
            5: build_lock_state("unlocked", "Anna"),
            10: build_lock_state("opening", "Anna"),
            11: build_lock_state("open", "Anna"),
            15: build_lock_state("unlocked", "Anna"),
            500: build_lock_state("open", "user-Ben"),
            505: build_lock_state("unlocked", "user-Ben"),
        },
        [(5, True), (10, UNLATCHED), (500, UNLATCHED), (500, "Ben")],
    ),
    "unlocking after a jam is reported": (
        LOCK,
        build_lock_state("locked", "Anna"),
        {5: build_lock_state("jammed", "Anna"), 10: build_lock_state("unlocked", "Ben")},
        [(5, JAMMED), (10, "Ben")],
    ),
    "unclassified camera target is no person": (
        EVENT,
        build_state("unknown"),
        {10: build_event_state(10, "others"), 20: build_event_state(20, "human")},
        [(10, False), (20, True), (21, False)],
    ),
    "each event is a pulse": (
        EVENT,
        build_state("unknown"),
        {
            10: build_event_state(10),
            20: build_event_state(20, "camera_person"),
            30: build_event_state(30, "motion_cleared"),
        },
        [(10, True), (11, False), (20, True), (21, False), (30, False)],
    ),
    "stale event is ignored": (
        EVENT,
        build_event_state(-500),
        {
            10: build_state("unavailable"),
            20: build_event_state(-400),
            30: build_event_state(30),
            33: build_event_state(30, name="Hall"),
        },
        [(10, None), (20, False), (30, True), (31, False), (33, False)],
    ),
    "outage during a pulse is kept": (
        EVENT,
        build_state("unknown"),
        {
            10: build_event_state(10),
            10.5: build_state("unavailable"),
            14: build_event_state(10),
            20: build_state("unknown"),
        },
        [(10, True), (11, False), (11, None), (14, False), (20, False)],
    ),
    "tag scan is a pulse": (
        TAG,
        build_state("unknown"),
        {10: build_state(build_event_state(10)[0])},
        [(10, True), (11, False)],
    ),
    "count is parsed": (
        COUNT,
        build_state("0"),
        {
            10: build_state("2.0"),
            20: build_state("many"),
            30: build_state("1"),
            40: build_state("-1"),
        },
        [(10, 2), (20, None), (30, 1), (40, None)],
    ),
    "visitor's tracker is on inside the zone": (
        PHONE,
        build_state("not_home"),
        {
            10: build_state("home"),
            20: ("Shed", {"in_zones": ["zone.shed", "zone.home"]}),
            30: build_state("Gym"),
        },
        [(10, True), (20, True), (30, False)],
    ),
    "resident's tracker is on outside the zone": (
        RESIDENT,
        build_state("home"),
        {10: build_state("not_home"), 20: build_state("unknown")},
        [(10, True), (20, None)],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
async def test_live_and_recorded_states_yield_same_changes(recorder, harness, hass, case):
    entity_id, initial_state, states, expected_readings = CASES[case]
    layout = read_layout(OPTIONS)
    listener = StateListener(hass, layout, {key: key for key in layout.sources}, Zone())
    hass.states.async_set(entity_id, *initial_state)
    listener.subscribe()
    assert listener.get_readings()[entity_id] in (False, 0)
    for second, state in states.items():
        harness.set_time(BASE_TIME + second)
        hass.states.async_set(entity_id, *state)
        await async_wait_recording_done(hass)
    listener.unsubscribe()

    expected = [(BASE_TIME + second, entity_id, reading) for second, reading in expected_readings]
    assert listener.drain_queue() == expected
    chunks = async_read_history(
        hass, listener.sources, BASE_TIME, harness.now + 5, ignore_errors=False
    )
    assert [change async for changes, _ in chunks for change in changes] == expected


@pytest.mark.parametrize(
    "method",
    [
        *("Manual", "Manual Unlock", "Auto Lock", "Auto Relock", "Keypad", "One-Touch Locking"),
        *("Proprietary Remote", "RFID", "Unknown", "KeyID 3", "7", "user-12", "thumbturn"),
        *("mobile device", "1-touch locking", "", " ", None, 4, "Anna" * 100),
    ],
)
def test_unlock_method_or_number_is_not_name(method):
    assert extract_name(method) is None


@pytest.mark.parametrize(
    ("changed_by", "name"),
    [("Anna  Key", "Anna Key"), ("keypad - Anna", "Anna"), ("Manuel", "Manuel"), ("李", "李")],
)
def test_name_is_extracted_from_changed_by(changed_by, name):
    assert extract_name(changed_by) == name


async def test_known_visitor_uses_entity_name(harness, hass):
    tag = er.async_get(hass).async_get_or_create("tag", "tag", "1", original_name="Day carer")
    harness.set_state(PHONE, "not_home", friendly_name="Anna")
    await harness.set_up(guests=[PHONE, tag.id], doors=[LOCK])
    layout = harness.entry.runtime_data.manager.engine.layout
    assert [guest.name for guest in layout.known_visitors] == ["Anna", "Day carer"]
    assert layout.locks == layout.doors == (LOCK,)
