"""The `guest_mode` blueprint."""

from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from tests.integration.harness import DOOR, SENSORS, get_timestamp

GUESTS = "input_boolean.guests"


@pytest.fixture
async def extra_events(hass, home, use_blueprint):
    """Create the automation, and return the events that its extra actions fire."""
    await async_setup_component(hass, "input_boolean", {"input_boolean": {"guests": None}})
    await use_blueprint(
        "guest_mode",
        home=home.device_id,
        switches=[GUESTS, home.get_entity_id("pause")],
        on_arrival=[{"event": "extra", "event_data": {"on": True}}],
        on_departure=[{"event": "extra", "event_data": {"on": False}}],
    )
    await home.advance_to(get_timestamp("09:00"))
    return async_capture_events(hass, "extra")


@pytest.mark.slow
@pytest.mark.parametrize("retracted", [False, True])
async def test_switch_is_on_until_door_opens(hass, home, fake_detector, extra_events, retracted):
    fake_detector.set_candidates((get_timestamp("08:55"), None))
    await home.advance_by(minutes=2)
    await home.restart(minutes=1)
    await home.advance_by(minutes=20)
    assert hass.states.is_state(GUESTS, "on")

    fake_detector.set_candidates(
        *[] if retracted else [(get_timestamp("08:55"), get_timestamp("09:20"))]
    )
    await home.advance_by(minutes=20)
    assert hass.states.is_state(GUESTS, "on")

    home.pulse_sensors(DOOR, *SENSORS)
    await home.advance_by(minutes=2)
    assert hass.states.is_state(GUESTS, "off")
    assert [event.data["on"] for event in extra_events] == [True, False]


async def test_earlier_visit_does_not_toggle_switch(hass, home, fake_detector, extra_events):
    fake_detector.set_candidates((get_timestamp("08:55"), None))
    await home.advance_by(minutes=2)
    fake_detector.set_candidates(
        (get_timestamp("08:10"), get_timestamp("08:30")), (get_timestamp("08:55"), None)
    )
    await home.advance_by(minutes=2)
    await home.call_action("reject_visit", visit_id=(await home.get_visits())[0]["visit_id"])

    assert home.event_types[1:] == ["visit_started", "visit_ended", "visit_retracted"]
    assert hass.states.is_state(GUESTS, "on")
    assert len(extra_events) == 1


async def test_outage_keeps_manual_switch_state(hass, home, extra_events):
    await hass.services.async_call("input_boolean", "turn_on", {"entity_id": GUESTS}, blocking=True)
    for state in ("unavailable", "off"):
        for sensor in SENSORS:
            home.set_state(sensor, state)
        await home.advance_by(minutes=10)
    await home.restart(minutes=1)
    await home.advance_by(minutes=5)
    assert hass.states.is_state(GUESTS, "on")
    assert extra_events == []


async def test_erasing_visit_runs_departure_actions(hass, home, fake_detector, extra_events):
    fake_detector.set_candidates((get_timestamp("08:55"), None))
    await home.advance_by(minutes=2)
    await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("10:00"))
    assert [event.data["on"] for event in extra_events] == [True, False]
