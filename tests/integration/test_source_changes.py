"""A replaced sensor, and a renamed or deleted zone, do not change how history is read."""

from homeassistant.helpers import entity_registry as er
from homeassistant.setup import async_setup_component
import pytest

from custom_components.visitor_detection.config.validation import convert_form_to_options
from custom_components.visitor_detection.engine.units import HOUR
from tools.simulator import Scenario, simulate

from .harness import DOOR, OPTIONS, START, STATES, build_options
from .test_recorder import get_onset_times, get_opening_times
from .test_repairs import get_issue_kinds, run_fix_flow

pytestmark = pytest.mark.slow

RESIDENT = "device_tracker.resident"


@pytest.fixture
def harness(recorder, harness):
    return harness


async def replace_source(harness, old_id, new_id, **fields):
    harness.set_state(new_id, "off")
    harness.hass.states.async_remove(old_id)
    await harness.advance_by(minutes=61, step=HOUR / 2)
    await run_fix_flow(harness, "source_deleted", "replace", {"entity_id": new_id, **fields})


async def test_history_is_read_from_each_predecessor_in_turn(home, fake_detector):
    door_ids = [DOOR, "binary_sensor.second_door", "binary_sensor.third_door"]
    expected = []
    for index, door_id in enumerate(door_ids):
        if index:
            # Before the replacement, the new sensor was elsewhere.
            home.pulse_sensors(door_id)
            await replace_source(home, door_ids[index - 1], door_id)
        await home.advance_by(minutes=5)
        expected.append(home.now)
        home.pulse_sensors(door_id)
        await home.advance_by(minutes=5)
    fake_detector.frames.clear()
    await home.call_action("relearn")
    assert get_opening_times(fake_detector) == expected


@pytest.mark.parametrize("is_equivalent", [True, False])
async def test_motion_history_is_inherited_only_by_equivalent_sensor(
    home, fake_detector, is_equivalent
):
    pulse_time = home.now
    home.pulse_sensors("binary_sensor.kitchen")
    await replace_source(home, "binary_sensor.kitchen", "binary_sensor.new", alike=is_equivalent)
    fake_detector.frames.clear()
    await home.call_action("relearn")
    assert get_onset_times(fake_detector) == ([pulse_time] if is_equivalent else [])


async def test_real_detector_finds_same_visits_after_door_replacement(harness):
    recording = simulate(Scenario(seed=3, days=5, start=START.timestamp(), sensors="very-slow"))
    for time, entity_id, state in recording.changes:
        harness.set_time(time)
        harness.set_state(entity_id, STATES[state])
    await harness.set_up(**build_options(recording.layout))
    expected = [visit["visit_id"] for visit in await harness.get_visits()]
    assert len(expected) >= 3
    await replace_source(harness, DOOR, "binary_sensor.new_door")
    await harness.call_action("relearn")
    visits = await harness.get_visits()
    assert [visit["visit_id"] for visit in visits] == expected
    assert all(visit["door_confirmed"] for visit in visits)


@pytest.fixture
async def zones(hass):
    assert await async_setup_component(hass, "zone", {})
    return hass.data["zone"]


async def create_zone(harness, zones, name):
    zone = await zones.async_create_item({"name": name, "latitude": 1.0, "longitude": 2.0})
    await harness.block_till_done()
    return zone["id"]


async def report_location(harness, fake_detector, *zone_ids):
    """Update the resident's tracker, and return whether the engine takes them to be away."""
    harness.set_state(
        RESIDENT, "Flat" if zone_ids else "not_home", in_zones=zone_ids, at=harness.now
    )
    await harness.advance_by(minutes=3)
    return fake_detector.frames[-1].away


@pytest.fixture
async def zone_id(harness, fake_detector, zones):
    """Set up a dwelling in `zone.annex` with the resident at home, and return the zone's id."""
    zone_id = await create_zone(harness, zones, "Annex")
    form = OPTIONS | {"person": [RESIDENT], "zone": "zone.annex"}
    await harness.set_up(**convert_form_to_options(harness.hass, form, {}))
    assert not await report_location(harness, fake_detector, "zone.annex")
    return zone_id


@pytest.mark.parametrize("loaded", [True, False])
async def test_renamed_zone_is_followed_live_and_in_history(
    harness, fake_detector, zone_id, loaded
):
    if not loaded:
        await harness.unload_entry()
    er.async_get(harness.hass).async_update_entity("zone.annex", new_entity_id="zone.cottage")
    await harness.block_till_done()
    if not loaded:
        await harness.load_entry()
    await harness.advance_by(minutes=3)
    assert not await report_location(harness, fake_detector, "zone.cottage")
    await harness.restart()
    await harness.call_action("relearn")
    assert not any(frame.away for frame in fake_detector.frames)
    assert await report_location(harness, fake_detector)
    assert get_issue_kinds(harness) == []


@pytest.mark.parametrize("new_name", ["Annex", "Cottage"])
async def test_deleted_zone_creates_issue_and_no_absence(
    harness, fake_detector, zones, zone_id, new_name
):
    await zones.async_delete_item(zone_id)
    await harness.block_till_done()
    assert not await report_location(harness, fake_detector)
    assert get_issue_kinds(harness) == ["zone_deleted"]
    await harness.restart()
    assert not await report_location(harness, fake_detector)

    await create_zone(harness, zones, new_name)
    if new_name == "Cottage":
        await run_fix_flow(harness, "zone_deleted", {"zone": "zone.cottage"})
    await harness.advance_by(minutes=3)
    assert get_issue_kinds(harness) == []
    await harness.call_action("relearn")
    assert not any(frame.away for frame in fake_detector.frames)
    assert await report_location(harness, fake_detector)
