"""Tests locks, events, counters and people in home.json and the history."""

from datetime import UTC, datetime
import json

import pytest

from visitor_detection.command.errors import InputError
from visitor_detection.command.home import read_home
from visitor_detection.engine.config import KnownVisitorSource
from visitor_detection.engine.preprocessing.frames import JAMMED, UNLATCHED

START = 1_780_000_000
HOME = {"time_zone": "UTC", "rooms": {"hall": "binary_sensor.hall", "den": "event.den"}}


def format_offset(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


@pytest.fixture
def read_entity(tmp_path):
    def read_entity(entity, states, door_option=None, **keys):
        """Return the layout and the entity's changes, for `states` that are 10 s apart."""
        rows = [f"{entity},{state},{format_offset(10 * n)}" for n, state in enumerate(states)]
        rows += [f"binary_sensor.hall,off,{format_offset(0)}", "entity_id,state,last_changed"]
        (tmp_path / "history.csv").write_text("\n".join(reversed(rows)))
        (tmp_path / "home.json").write_text(json.dumps(HOME | keys))
        home = read_home(tmp_path, door_option)
        return home.layout, [(t - START, on) for t, key, on in home.changes if key == entity]

    return read_entity


@pytest.mark.parametrize(
    ("entity", "keys", "readings_by_state"),
    [
        (
            "lock.door",
            {"doors": ["lock.door"]},
            {
                "locked": False,
                "unlocking": True,
                "Open": UNLATCHED,
                "jammed": JAMMED,
                "unknown": None,
            },
        ),
        (
            "sensor.people",
            {"counters": {"den": ["sensor.people"]}},
            {"0": 0, "1": 1, "2.0": 2, "unavailable": None, "-1": None},
        ),
        (
            "person.a",
            {"persons": "person.a"},
            {"home": False, "not_home": True, "Work": True, "unknown": None},
        ),
        (
            "device_tracker.b",
            {"guests": {"Carer": "device_tracker.b"}},
            {"home": True, "not_home": False, "Work": False, "unavailable": None},
        ),
        ("vacuum.c", {"ignore": "vacuum.c"}, {"docked": False, "cleaning": True, "unknown": None}),
        ("binary_sensor.bell", {"doorbells": "binary_sensor.bell"}, {"off": False, "on": True}),
    ],
)
def test_states_are_parsed_by_source_type(read_entity, entity, keys, readings_by_state):
    _, changes = read_entity(entity, readings_by_state, **keys)
    assert [repr(reading) for _, reading in changes] == [
        repr(m) for m in readings_by_state.values()
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entity", "keys"),
    [
        ("event.den", {}),
        ("event.bell", {"doorbells": ["event.bell"]}),
        ("tag.carer", {"guests": {"Carer": "tag.carer"}}),
    ],
)
@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (["unknown", format_offset(10)], [(0, False), (10, True), (11, False)]),
        (
            [format_offset(0), "unavailable", format_offset(0)],
            [(0, False), (10, None), (20, False)],
        ),
        (["unavailable", format_offset(-500)], [(0, None), (10, False)]),
        (["unavailable", format_offset(10)], [(0, None), (10, False), (10, True), (11, False)]),
    ],
)
def test_only_new_event_becomes_pulse(read_entity, entity, keys, states, expected):
    assert read_entity(entity, states, **keys)[1] == expected


def test_layout_contains_locks_persons_and_known_visitors(read_entity):
    layout, _ = read_entity(
        "lock.door",
        ["locked"],
        ["lock.door"],
        persons=["person.a", "person.b"],
        guests={"Carer": ["tag.c", "device_tracker.c"]},
    )
    assert (layout.doors, layout.locks, layout.resident_count) == (
        ("lock.door",),
        ("lock.door",),
        2,
    )
    assert layout.known_visitors == (
        KnownVisitorSource("tag.c", "Carer"),
        KnownVisitorSource("device_tracker.c", "Carer"),
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"residents": 0}, "from 1 to 6"),
        ({"residents": "two"}, "from 1 to 6"),
        ({"residents": 1, "persons": ["person.a", "person.b"]}, "names 2 people"),
        ({"guests": ["tag.c"]}, "must give names"),
        ({"doorbell": "event.bell"}, 'must be spelt "doorbells"'),
        ({"doorbells": "event.den"}, "in room 'den' and in \"doorbells\""),
        ({"doors": "lock.door"}, "'ajar' of 'lock.door' is not locked, unlocked"),
    ],
)
def test_invalid_sources_are_rejected(read_entity, keys, message):
    with pytest.raises(InputError, match=message):
        read_entity("lock.door", ["ajar"], **keys)
