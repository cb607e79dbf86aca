"""A pause or an erasure also applies to other dwellings that use the same motion sensors."""

from homeassistant.config_entries import ConfigEntryDisabler
import pytest

from .harness import DOOR, ENTRY_ID, HALL, IntegrationHarness, get_timestamp

pytestmark = pytest.mark.slow

SECOND_ENTRY_ID = "01JSECOND"


@pytest.fixture
def harness(recorder, harness):
    return harness


@pytest.fixture
async def second(home, freezer):
    """A dwelling on the same sensors that is not set up yet."""
    second = IntegrationHarness(home.hass, freezer)
    yield second
    await second.close()


async def open_door(harness, clock):
    await harness.advance_to(get_timestamp(clock))
    harness.pulse_sensors(DOOR, HALL)
    await harness.advance_by(minutes=4)


def get_openings(harness):
    return list(harness.entry.runtime_data.manager.engine.queries.get_door_openings(0, harness.now))


@pytest.mark.parametrize("first_state", ["loaded", "unloaded", "removed"])
async def test_new_dwelling_skips_paused_and_erased_history(home, second, hass, first_state):
    await open_door(home, "08:10")
    await home.call_action("forget", start=get_timestamp("08:05"), end=get_timestamp("08:15"))
    await home.set_paused()
    await open_door(home, "08:20")
    await home.set_paused(False)
    await open_door(home, "08:30")
    await home.set_paused()
    await open_door(home, "08:40")
    if first_state == "unloaded":
        await home.unload_entry()
    elif first_state == "removed":
        await hass.config_entries.async_remove(ENTRY_ID)
    await second.set_up(SECOND_ENTRY_ID)
    assert get_openings(second) == [get_timestamp("08:30")]


@pytest.mark.parametrize("ending", ["resumed", "disabled", "removed"])
async def test_running_dwelling_ignores_sensors_during_pause(home, second, hass, ending):
    await second.set_up(SECOND_ENTRY_ID)
    await home.set_paused()
    await open_door(home, "08:10")
    await second.restart()
    await open_door(home, "08:20")
    assert (second.get_state("status"), second.get_state("pause")) == ("no_data", "off")
    if ending == "resumed":
        await home.set_paused(False)
    elif ending == "disabled":
        await hass.config_entries.async_set_disabled_by(ENTRY_ID, ConfigEntryDisabler.USER)
    else:
        await hass.config_entries.async_remove(ENTRY_ID)
    await home.block_till_done()
    await open_door(second, "08:30")
    assert get_openings(second) == [get_timestamp("08:30")]
    await second.call_action("relearn")
    assert get_openings(second) == [get_timestamp("08:30")]


async def test_dwelling_that_shares_only_door_is_unaffected(home, second):
    rooms = [
        {"name": name, "code": code, "sensors": [f"binary_sensor.{name}"]}
        for name, code in (("annex_hall", 1), ("annex_bedroom", 3))
    ]
    for room in rooms:
        second.set_state(room["sensors"][0], "off")
    await second.set_up(SECOND_ENTRY_ID, rooms=rooms)
    await home.set_paused()
    await open_door(home, "08:10")
    assert get_openings(second) == [get_timestamp("08:10")]
