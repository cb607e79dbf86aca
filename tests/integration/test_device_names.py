"""Visibility of visitor names that come from a phone, a tag or a lock."""

import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.visitor_detection.engine.reasons import Reason, ReasonCode
from custom_components.visitor_detection.engine.units import MINUTE

from .fake_detector import REASON
from .harness import get_timestamp


async def test_calendar_state_shows_only_name_from_user(home, fake_detector, hass):
    def get_message():
        return hass.states.get(home.get_entity_id("visits")).attributes["message"]

    await home.advance_by(minutes=10)
    unlocked = Reason(ReasonCode.UNLOCKED_BY, text="Nurse")
    fake_detector.set_candidates((home.now - 5 * MINUTE, None), reasons=(unlocked,))
    await home.advance_by(minutes=2)
    (visit,) = await home.get_visits()
    assert (visit["name"], get_message()) == ("Nurse", "Visit")

    await home.call_action("name_visit", visit_id=visit["visit_id"], name="Anna")
    assert get_message() == "Visit: Anna"


@pytest.mark.slow
@pytest.mark.parametrize("code", [ReasonCode.KNOWN_VISITOR, ReasonCode.UNLOCKED_BY])
async def test_device_name_is_in_events_but_in_no_state(home, fake_detector, hass, code):
    state_changes = async_capture_events(hass, "state_changed")
    reasons = (Reason(code, text="Nurse"), REASON)
    for end in (None, get_timestamp("08:05")):
        fake_detector.set_candidates((get_timestamp("08:01"), end), reasons=reasons)
        await home.advance_by(minutes=5)
    assert [(event["name"], len(event["reasons"])) for event in home.events] == [("Nurse", 2)] * 2
    states = [change.data["new_state"] for change in state_changes]
    assert "Nurse" not in str([state.as_dict() for state in states])
    assert {
        state.entity_id for state in states if len(state.attributes.get("reasons", ())) == 1
    } == {home.get_entity_id(key) for key in ("visitor_present", "last_visit", "visit")}

    await home.call_action("name_visit", visit_id=home.events[0]["visit_id"], name="Anna")
    assert home.get_attributes("last_visit")["name"] == "Anna"
