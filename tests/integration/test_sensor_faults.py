"""Sensor faults of real installations, injected into a simulated home without visitors."""

from datetime import UTC, datetime
from operator import itemgetter

from homeassistant.helpers import issue_registry as ir
import pytest

from custom_components.visitor_detection.engine.units import DAY, HOUR, MINUTE
from tools.simulator import Scenario, simulate
from visitor_detection.command.replay import replay

from .harness import DOOR, START, build_options, get_timestamp

pytestmark = pytest.mark.slow

START_TIME = START.timestamp()
TRAINED_AT = START_TIME + 4 * DAY


def simulate_resident_alone(**overrides):
    defaults = {"seed": 1, "days": 5.5, "start": START_TIME, "carer_visits": 0, "other_visits": 0}
    return simulate(Scenario(**defaults | overrides))


def build_pulses(sensor, times, duration=5):
    return [
        change
        for time in times
        for change in ((time, sensor, True), (time + duration, sensor, False))
    ]


def override_states(changes, sensors, start, end, state):
    """Hold `sensors` at `state` from `start` to `end`. With `...`, they keep their last state."""
    remaining = [
        change for change in changes if not (change[1] in sensors and start <= change[0] < end)
    ]
    if state is ...:
        return remaining
    return remaining + [
        change for key in sensors for change in ((start, key, state), (end, key, False))
    ]


async def run_recording(harness, recording, changes=None, **options):
    """Set up a dwelling, and replay `changes`, which default to those of `recording`."""
    changes = sorted(changes or recording.changes, key=itemgetter(0))
    harness.set_time(changes[0][0])
    await harness.hass.config.async_set_time_zone(recording.time_zone)
    await harness.set_up(**build_options(recording.layout), **options)
    await harness.replay_changes(changes, step=HOUR)
    await harness.advance_by(minutes=2)
    assert harness.get_state("status") == "watching"


async def assert_no_visits_or_issues(harness, baseline=None):
    """With a fault-free `baseline` recording, also assert no more start events than it causes."""
    assert await harness.get_visits() == []
    if baseline:
        assert harness.event_types.count("visit_started") <= len(
            replay(baseline.layout, baseline.changes).live
        )
    assert not ir.async_get(harness.hass).issues


def get_openings(harness, start, end):
    return harness.entry.runtime_data.manager.engine.queries.get_door_openings(start, end)


@pytest.mark.parametrize("goes_unavailable", [True, False])
async def test_state_burst_after_reconnect_is_ignored(harness, goes_unavailable):
    recording = simulate_resident_alone()
    changes = recording.changes
    reconnect_times = [get_timestamp(clock, day=5) for clock in ("02:00", "03:00", "04:00")]
    for reconnect_time in reconnect_times:
        for index, key in enumerate(recording.layout.sources):
            changes = changes + build_pulses(key, [reconnect_time + 58 + index * 0.4], 3)
            if goes_unavailable:
                changes += [(reconnect_time, key, None), (reconnect_time + 55, key, False)]
    await run_recording(harness, recording, changes)
    await assert_no_visits_or_issues(harness, recording)
    assert get_openings(harness, reconnect_times[0], reconnect_times[-1] + 2 * MINUTE) == []


@pytest.mark.parametrize("state", ["unavailable", "unknown"])
async def test_outage_is_missing_data_and_not_used_for_training(harness, state):
    recording = simulate_resident_alone()
    start = get_timestamp("10:00", day=4)
    end = get_timestamp("16:00", day=4)
    await run_recording(
        harness,
        recording,
        override_states(recording.changes, recording.layout.sources, start, end, state),
    )
    await assert_no_visits_or_issues(harness, recording)
    engine = harness.entry.runtime_data.manager.engine
    assert engine.queries.get_gaps(start - HOUR, end + HOUR) == [(start, end)]
    assert not [hour for hour in engine.queries.hourly_measures if start <= hour.start < end]


async def test_stuck_motion_and_door_sensors_cause_no_visit(harness):
    recording = simulate_resident_alone()
    start = get_timestamp("09:00", day=4)
    changes = override_states(
        recording.changes, recording.rooms["kitchen"], start, start + 12 * HOUR, True
    )
    await run_recording(
        harness, recording, override_states(changes, [DOOR], start + HOUR, start + 20 * HOUR, True)
    )
    await assert_no_visits_or_issues(harness, recording)


async def test_radar_on_all_night_causes_no_visit(harness):
    recording = simulate_resident_alone()
    recording.rooms["bedroom"].append(radar := "binary_sensor.bed_radar")
    radar_pulses = build_pulses(radar, [get_timestamp("22:30", day) for day in range(5)], 8 * HOUR)
    await run_recording(
        harness, recording, [(START_TIME, radar, False), *recording.changes, *radar_pulses]
    )
    await assert_no_visits_or_issues(harness, simulate_resident_alone())


async def test_overlapping_slow_sensors_cause_at_most_one_short_visit(harness):
    recording = simulate_resident_alone(sensors="very-slow", sensor_count=8)
    recording.rooms["hall"].append(overlapping_sensor := "binary_sensor.hall_sees_the_kitchen")
    duplicate_changes = [
        (time + 1, overlapping_sensor, on)
        for time, key, on in recording.changes
        if key == recording.rooms["kitchen"][0]
    ]
    await run_recording(harness, recording, recording.changes + duplicate_changes)
    # With hold times this long, one period of housework can be misclassified as a visit.
    visits = await harness.get_visits()
    assert len(visits) <= 1
    assert sum(visit["duration"] for visit in visits) <= 30 * MINUTE
    assert not ir.async_get(harness.hass).issues


async def test_spurious_triggers_cause_no_visit(harness):
    recording = simulate_resident_alone()
    night_times = [get_timestamp("00:30", day=5) + count * 13 * MINUTE for count in range(20)]
    closing_times = [time + 1 for time, key, on in recording.changes if key == DOOR and on is False]
    spurious_pulses = build_pulses(recording.rooms["living"][0], night_times) + build_pulses(
        recording.rooms["bathroom"][0], closing_times, 30
    )
    await run_recording(harness, recording, recording.changes + spurious_pulses)
    await assert_no_visits_or_issues(harness, recording)


@pytest.mark.parametrize("motion_source", ["pet", "vacuum"])
async def test_pet_or_vacuum_causes_no_visit(harness, motion_source):
    await run_recording(harness, simulate_resident_alone(**{motion_source: True}))
    await assert_no_visits_or_issues(harness)


async def test_silent_sensor_creates_one_issue_with_persistent_dismissal(harness, hass):
    recording = simulate_resident_alone(days=8)
    kitchen = recording.rooms["kitchen"][0]
    await run_recording(
        harness,
        recording,
        override_states(recording.changes, [kitchen], TRAINED_AT, TRAINED_AT + 5 * DAY, ...),
    )
    registry = ir.async_get(hass)
    (issue,) = registry.issues.values()
    assert issue.translation_key == "source_silent"
    assert issue.translation_placeholders["entity_id"] == kitchen

    ir.async_ignore_issue(hass, issue.domain, issue.issue_id, True)
    await harness.restart(minutes=5)
    await harness.advance_by(hours=2, step=600)
    assert [bool(change.dismissed_version) for change in registry.issues.values()] == [True]
    harness.pulse_sensors(kitchen)
    await harness.advance_by(hours=2, step=600)
    assert not registry.issues


async def test_added_room_keeps_model(harness, hass):
    await run_recording(harness, simulate_resident_alone())
    harness.set_state("binary_sensor.study", "off")
    options = harness.entry.options
    study = {"name": "Study", "code": 11, "sensors": ["binary_sensor.study"]}
    hass.config_entries.async_update_entry(
        harness.entry, options={**options, "rooms": [*options["rooms"][1:], study]}
    )
    await harness.restart()
    await harness.advance_by(minutes=30)
    assert harness.get_state("status") == "watching"
    assert harness.get_state("threshold") != "unknown"


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Berlin", datetime(2026, 3, 24, 12, tzinfo=UTC)),
        ("Europe/Berlin", datetime(2026, 10, 20, 12, tzinfo=UTC)),
        ("Asia/Kolkata", datetime(2026, 3, 24, 12, tzinfo=UTC)),
    ],
)
async def test_hourly_values_are_contiguous_across_time_zones(harness, zone, start):
    await run_recording(harness, simulate_resident_alone(start=start.timestamp(), time_zone=zone))
    await assert_no_visits_or_issues(harness)
    starts = [
        hour.start for hour in harness.entry.runtime_data.manager.engine.queries.hourly_measures
    ]
    assert starts == list(range(starts[0], int(harness.now) - HOUR, HOUR))


async def test_busy_home_has_bounded_event_and_row_counts(harness, hass):
    recording = simulate_resident_alone(carer_visits=4, other_visits=1, days=6)
    rows = []
    for kind in ("state_changed", "visitor_detection_event"):
        hass.bus.async_listen(kind, rows.append)
    await run_recording(
        harness, recording, [change for change in recording.changes if change[0] < TRAINED_AT]
    )
    rows.clear()
    earlier_event_count = len(harness.events)
    await harness.replay_changes(
        [change for change in recording.changes if change[0] >= TRAINED_AT], step=MINUTE
    )

    true_visits = [visit for visit in recording.visits if visit.start >= TRAINED_AT]
    assert (
        len(true_visits) / 2
        <= harness.event_types[earlier_event_count:].count("visit_started")
        <= len(true_visits) + 1
    )
    own_rows = [row for row in rows if row.data["entity_id"] not in recording.layout.sources]
    assert len(own_rows) / 2 <= 300
