"""Notifications use Home Assistant's language."""

import pytest

from tests.integration.harness import get_timestamp

from .conftest import (
    advance_past_notification_time,
    end_visit,
    simulate_activity_until,
    start_visit,
)


@pytest.fixture(autouse=True)
def set_language(harness, hass, language):
    hass.config.language = language


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "message", "button"),
    [
        ("de", "Laut den Sensoren: ein Besuch von 08:10 bis 08:49 (39 Min.).", "Ja, ein Besuch"),
        ("es", "Los sensores indican una visita de 08:10 a 08:49 (39 min).", "Sí, una visita"),
        ("fr", "Les capteurs indiquent une visite de 08:10 à 08:49 (39 min).", "Oui, une visite"),
        ("nl", "De sensoren wijzen op een bezoek van 08:10 tot 08:49 (39 min).", "Ja, een bezoek"),
        ("en-GB", "The sensors suggest a visit from 08:10 to 08:49 (39 min).", "Yes, a visit"),
        ("sv", "The sensors suggest a visit from 08:10 to 08:49 (39 min).", "Yes, a visit"),
    ],
)
async def test_visit_notification_is_translated(
    home, fake_detector, use_blueprint, phone, message, button
):
    await use_blueprint("notify_on_visit", home=home.device_id, phones=[phone.id])
    await start_visit(home, fake_detector, "08:10")
    await end_visit(home, fake_detector, "08:49")
    assert phone.messages[-1].startswith(message)
    await phone.press_button(button)
    assert [visit["source"] for visit in await home.get_visits()] == ["confirmed"]


@pytest.mark.parametrize("language", ["de"])
async def test_planned_visit_notification_is_translated(planned_home, use_blueprint, phone):
    await use_blueprint("planned_visit_not_seen", home=planned_home.device_id, phones=[phone.id])
    await simulate_activity_until(planned_home, get_timestamp("09:20"), step=300)
    assert "niemand" in phone.messages[0].lower()
    assert phone.button_titles == ["Jemand war da", "Abgesagt", "Weiß nicht"]


@pytest.mark.slow
@pytest.mark.parametrize("language", ["nl"])
async def test_scheduled_notification_is_translated(home, use_blueprint, phone):
    await use_blueprint(
        "no_company", days_sensor=home.get_entity_id("days_since_visit"), days=1, phones=[phone.id]
    )
    await advance_past_notification_time(home, 1)
    assert phone.messages == ["Het logboek toont al 1 dag geen bezoek."]


@pytest.mark.parametrize("language", ["en"])
async def test_language_change_applies_without_restart(hass, home, use_blueprint, phone):
    await use_blueprint("weekly_digest", home=home.device_id, phones=[phone.id])
    await hass.config.async_update(language="de")
    await hass.async_block_till_done()
    await hass.services.async_call("automation", "trigger", {"entity_id": "all"}, blocking=True)
    assert phone.messages[0].startswith("Die letzten 7 Tage.")
