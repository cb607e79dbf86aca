"""The `absence` and `entry_while_away` blueprints."""

from dataclasses import replace

import pytest

from custom_components.visitor_detection.engine.detectors.base import Occupancy
from tests.integration.harness import DOOR, HALL, KITCHEN, get_timestamp

PERSON = "person.resident"
NIGHT = {"night_start": "07:00:00", "night_end": "09:00:00"}


@pytest.fixture
def set_empty(fake_detector):
    """Return a function that sets whether the detector reports an empty home."""
    process_frame = fake_detector.process_frame

    def set_empty(is_empty):
        changes = {"occupancy": Occupancy.EMPTY} if is_empty else {}
        fake_detector.process_frame = lambda frame: replace(process_frame(frame), **changes)

    return set_empty


async def pass_door(home, set_empty, clock_time, leaves):
    await home.advance_to(get_timestamp(clock_time) + 10)
    home.pulse_sensors(DOOR, HALL)
    set_empty(leaves)
    await home.advance_by(minutes=2)


async def test_return_replaces_night_notice(home, phone, use_blueprint, set_empty):
    await use_blueprint("absence", per_phone=[phone], home=home.device_id, **NIGHT)
    await pass_door(home, set_empty, "08:05", leaves=True)
    assert home.get_attributes("occupancy")["since"] == "2026-03-02T08:05:10+01:00"
    await home.advance_by(minutes=7)
    assert phone.messages == [
        "The sensors suggest that the home has been empty since 08:05, during the night."
    ]
    await home.restart(minutes=1)
    await pass_door(home, set_empty, "08:30", leaves=False)
    assert phone.visible_messages == ["At 08:31 the sensors showed someone at home again."]
    assert phone.sound_flags == [True, True]
    assert "since" not in home.get_attributes("occupancy")
    assert home.events == []


async def test_daytime_outing_sends_nothing(home, phone, use_blueprint, set_empty):
    await use_blueprint("absence", per_phone=[phone], home=home.device_id)
    await pass_door(home, set_empty, "08:05", leaves=True)
    await pass_door(home, set_empty, "08:30", leaves=False)
    assert phone.messages == []


async def test_long_absence_is_sent_once(home, phone, use_blueprint, set_empty):
    await use_blueprint("absence", per_phone=[phone], home=home.device_id, hours=0.5)
    await pass_door(home, set_empty, "08:05", leaves=True)
    await home.advance_to(get_timestamp("08:34"))
    assert phone.messages == []
    await home.advance_by(minutes=4)
    expected = ["Nobody seems to be back. The sensors have shown an empty home since 08:05."]
    assert phone.messages == expected
    await home.restart(seconds=1)
    await home.advance_by(minutes=5)
    assert phone.messages == expected


async def test_stillness_without_departure_is_no_long_absence(
    home, phone, use_blueprint, set_empty
):
    await use_blueprint("absence", per_phone=[phone], home=home.device_id, hours=0.2)
    home.pulse_sensors(DOOR, HALL)
    await home.advance_by(minutes=40)
    set_empty(True)
    await home.advance_by(minutes=40)
    assert home.get_state("occupancy") == "empty"
    assert phone.messages == []


async def test_closing_replaces_open_door_notice(home, phone, use_blueprint):
    await use_blueprint("absence", per_phone=[phone], home=home.device_id, doors=[DOOR])
    home.set_state(DOOR, "on", friendly_name="Front door")
    await home.advance_by(minutes=12)
    home.set_state(DOOR, "off")
    await home.block_till_done()
    assert phone.messages == [
        "Front door has been open since 08:02.",
        "The door was closed at 08:14.",
    ]
    assert len(phone.visible_messages) == 1


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["visit", "pause"])
async def test_open_door_sends_nothing(home, phone, use_blueprint, fake_detector, cause):
    await use_blueprint("absence", per_phone=[phone], home=home.device_id, doors=[DOOR])
    if cause == "visit":
        fake_detector.set_candidates((get_timestamp("08:00"), None))
    else:
        await home.set_paused()
    home.set_state(DOOR, "on")
    await home.advance_by(minutes=15)
    assert phone.messages == []


@pytest.mark.slow
@pytest.mark.parametrize("first_sensor", [DOOR, KITCHEN])
async def test_entry_is_sent_within_two_minutes(
    harness, fake_detector, phone, use_blueprint, first_sensor
):
    harness.set_state(PERSON, "home")
    await harness.set_up(person=[PERSON])
    await use_blueprint("entry_while_away", per_phone=[phone], home=harness.device_id)
    await harness.advance_by(minutes=2)
    harness.pulse_sensors(HALL, DOOR)
    harness.set_state(PERSON, "not_home")
    await harness.advance_to(get_timestamp("08:41") + 10)
    harness.pulse_sensors(first_sensor, HALL)
    await harness.advance_to(get_timestamp("08:43") + 10)
    assert phone.messages == [
        "The sensors suggest that someone came in at 08:41, while all phones were away."
    ]
