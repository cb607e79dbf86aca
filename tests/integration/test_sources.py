"""Sources that are renamed, replaced, deleted or too noisy, and wall-clock jumps."""

import json

from homeassistant.helpers import entity_registry as er
import pytest

from custom_components.visitor_detection.diagnostics import async_get_config_entry_diagnostics
from custom_components.visitor_detection.engine.preprocessing.frames import ONSET
from custom_components.visitor_detection.sources.state_listener import MAX_QUEUED_CHANGES

from .harness import DOOR, HALL, KITCHEN, LOUNGE, SENSORS, format_local_time, get_timestamp
from .test_config_flow import ROOMS, submit_options, submit_user_step


def get_issue_kinds(issue_registry):
    return sorted(issue.translation_key for issue in issue_registry.issues.values())


def get_onset_sensors(detector):
    return [edge[1] for frame in detector.frames for edge in frame.edges if edge[2] == ONSET]


def register_sensor(home, entity_id, unique_id):
    home.hass.states.async_remove(entity_id)
    er.async_get(home.hass).async_get_or_create(
        "binary_sensor", "zha", unique_id, suggested_object_id=entity_id.split(".")[1]
    )
    home.set_state(entity_id, "off")


def delete_sensor(home, entity_id):
    er.async_get(home.hass).async_remove(entity_id)
    home.hass.states.async_remove(entity_id)


@pytest.fixture
async def home(harness, fake_detector, hass):
    """A dwelling with registered sensors, set up through the config flow."""
    for entity_id in (*SENSORS, DOOR):
        register_sensor(harness, entity_id, entity_id)
    harness.entry = (await submit_user_step(hass, rooms=ROOMS, doors=[DOOR]))["result"]
    await harness.block_till_done()
    await harness.advance_by(minutes=2)
    return harness


@pytest.mark.parametrize("loaded", [True, False])
async def test_renamed_source_is_followed(
    home, fake_detector, entity_registry, issue_registry, loaded
):
    layout = home.entry.runtime_data.manager.engine.layout
    if not loaded:
        await home.unload_entry()
    entity_registry.async_update_entity(KITCHEN, new_entity_id="binary_sensor.galley")
    home.hass.states.async_remove(KITCHEN)
    home.set_state("binary_sensor.galley", "off")
    if not loaded:
        await home.load_entry()
    await home.advance_by(minutes=1)
    home.pulse_sensors("binary_sensor.galley")
    await home.advance_by(minutes=2)
    assert (get_onset_sensors(fake_detector), get_issue_kinds(issue_registry)) == ([1], [])
    await submit_options(home)
    assert home.entry.runtime_data.manager.engine.layout == layout


async def test_deleted_source_has_issue_until_replaced(home, fake_detector, issue_registry):
    delete_sensor(home, KITCHEN)
    await home.advance_by(minutes=2)
    (issue,) = issue_registry.issues.values()
    assert issue.translation_key == "source_deleted"
    assert issue.translation_placeholders["entity_id"] == KITCHEN
    await home.restart()
    assert home.get_state("status") == "watching"

    register_sensor(home, KITCHEN, "its successor")
    await home.advance_by(minutes=2)
    home.pulse_sensors(KITCHEN)
    await home.advance_by(minutes=2)
    assert (get_onset_sensors(fake_detector), get_issue_kinds(issue_registry)) == ([1], [])


async def test_too_few_rooms_creates_issue(home, hass, issue_registry):
    delete_sensor(home, KITCHEN)
    delete_sensor(home, HALL)
    await home.advance_by(minutes=2)
    assert get_issue_kinds(issue_registry) == ["source_deleted", "source_deleted", "too_few_rooms"]
    await hass.config_entries.async_remove(home.entry.entry_id)
    assert get_issue_kinds(issue_registry) == []


async def test_queue_overflow_drops_only_noisy_sensor(home, fake_detector):
    home.pulse_sensors(HALL)
    for count in range(2 * MAX_QUEUED_CHANGES + 10):
        home.set_state(KITCHEN, "on" if count % 2 else "off")
    assert len(home.entry.runtime_data.manager._feed._queue) < MAX_QUEUED_CHANGES / 2
    await home.advance_by(minutes=2)
    assert 0 in get_onset_sensors(fake_detector)
    assert 1 not in get_onset_sensors(fake_detector)


async def test_attribute_changes_are_not_onsets(home, fake_detector):
    for distance in range(300):
        home.set_state(LOUNGE, "on", distance=distance)
    await home.advance_by(minutes=2)
    assert get_onset_sensors(fake_detector) == [2]


async def test_forward_clock_jump_leaves_gap(home, shift_wall_clock):
    shift_wall_clock(hours=3)
    await home.advance_by(minutes=3)
    assert (await home.get_log())["gaps"][-1] == {
        "start": format_local_time(get_timestamp("08:03")),
        "end": format_local_time(get_timestamp("11:03")),
    }
    assert (home.get_state("status"), home.events) == ("watching", [])


async def test_backward_clock_jump_processes_no_minute_twice(home, fake_detector, shift_wall_clock):
    shift_wall_clock(hours=-1)
    await home.advance_by(minutes=5)
    home.pulse_sensors(DOOR, HALL)
    assert (home.get_state("status"), home.get_state("visitor_present")) == ("no_data", "unknown")
    await home.advance_by(hours=1)
    starts = [frame.start for frame in fake_detector.frames]
    assert starts == sorted(set(starts))
    assert (home.get_state("status"), get_onset_sensors(fake_detector)) == ("watching", [])


async def test_hour_repeated_by_clock_rollback_is_gap(home, shift_wall_clock):
    await home.advance_to(get_timestamp("10:00") + 10)
    shift_wall_clock(hours=-1)
    await home.advance_by(minutes=65)
    assert (await home.get_log())["gaps"][1:] == [
        {
            "start": format_local_time(get_timestamp("09:00")),
            "end": format_local_time(get_timestamp("10:00")),
        }
    ]


async def test_detection_recovers_from_clock_years_ahead(home, fake_detector, shift_wall_clock):
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("07:00"))
    shift_wall_clock(days=4000)
    await home.advance_by(minutes=5)
    shift_wall_clock(days=-4000)
    await home.advance_by(minutes=35)
    fake_detector.set_candidates((home.now - 60, None))
    await home.advance_by(minutes=2)
    assert home.get_state("visitor_present") == "on"
    assert len(await home.get_visits()) == 2


async def test_future_visits_block_detection_until_erased(home, shift_wall_clock):
    shift_wall_clock(days=400)
    await home.call_action("add_visit", start=home.now - 600, end=home.now - 60)
    shift_wall_clock(days=-400)
    await home.advance_by(minutes=35)
    assert home.get_state("status") == "no_data"
    await home.call_action("forget", start=home.now + 60, end="2099-01-01 00:00")
    await home.advance_by(minutes=4)
    assert (home.get_state("status"), await home.get_visits()) == ("watching", [])


async def test_time_zone_change_is_applied(home, hass):
    await hass.config.async_update(time_zone="Asia/Kolkata")
    await home.block_till_done()
    assert home.get_attributes("visits_today")["last_reset"] == "2026-03-01T18:30:00+00:00"


async def test_diagnostics_contain_no_private_data(home, hass):
    home.pulse_sensors(DOOR, HALL)
    home.set_state(LOUNGE, "unavailable")
    await home.call_action("someone_is_here")
    await home.advance_by(minutes=2)
    diagnostics = await async_get_config_entry_diagnostics(hass, home.entry)
    assert diagnostics["status"] == "watching"
    assert [room["sensors"][0]["available"] for room in diagnostics["rooms"]] == [True, True, False]
    for private in ("2026", "17724", "binary_sensor.", "Kitchen", "company"):
        assert private not in json.dumps(diagnostics)
