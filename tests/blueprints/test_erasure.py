"""The blueprints neither send nor trace data of an erased visit."""

from homeassistant.components.trace.util import async_list_traces
import pytest

from tests.integration.harness import get_timestamp


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("notify_on_visit", {}),
        ("unexpected_visitor", {}),
        ("visitor_at_night", {"night_start": "07:00", "night_end": "12:00"}),
    ],
)
async def test_erasing_ongoing_visit_sends_nothing(
    hass, hass_storage, home, fake_detector, use_blueprint, phone, name, inputs
):
    await use_blueprint(name, home=home.device_id, phones=[phone.id], **inputs)
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=10)
    assert hass_storage["visitor_detection.notices"]["data"]
    await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("09:00"))
    assert (home.event_types[-1], len(phone.messages)) == ("visit_retracted", 1)
    assert await async_list_traces(hass, "automation", None) == []
    assert "visitor_detection.notices" not in hass_storage
