"""Tests the user's path from a fresh installation to a first automation."""

from datetime import datetime

from playwright.sync_api import expect

from tools.instance.api import DEFAULT_TIMEOUT, DOMAIN, wait_until
from visitor_detection.engine.units import HOUR, MINUTE

ENTROPIES = ("shannon_entropy", "permutation_entropy", "multiscale_entropy")


def check_card_and_dashboard_without_reload(page):
    page.evaluate("window.sameLoad = true")
    sidebar = page.locator("ha-sidebar")
    card = page.locator("visitor-detection-card")
    page.locator("dialog-data-entry-flow").get_by_role("link", name="Visits").click()
    expect(card.get_by_role("status")).to_contain_text("No sign of a visitor")
    sidebar.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Dashboards").click()
    page.get_by_role("button", name="Add dashboard").click()
    page.get_by_role("button", name="Visitor detection").click()
    title = page.get_by_role("textbox", name="Title")
    # Wait for the dialog transition, which moves the focus and would lose the input.
    expect(title).to_have_value("Visit overview")
    expect(page.locator("dashboard-card")).to_have_count(0)
    title.fill("At home")
    page.get_by_role("button", name="Create").click()
    sidebar.get_by_role("link", name="At home").click()
    expect(page.locator("hui-tile-card", has_text="Visits today")).to_be_visible()
    expect(card.get_by_role("status")).to_contain_text("No sign of a visitor")
    assert page.evaluate("window.sameLoad")


def test_ui_setup_leads_to_working_automation(prepared_instance, tmp_path, open_page):
    start, end = prepared_instance.playback.visit
    with prepared_instance.copy(tmp_path / "config") as instance:
        # On a slow machine the last step would time out, and report that it is still learning.
        instance.set_constant(
            f"custom_components.{DOMAIN}.config_flow.BACKFILL_TIMEOUT", DEFAULT_TIMEOUT
        )
        api = instance.api
        page = open_page(instance, "/config/integrations/dashboard")
        page.get_by_role("button", name="Add integration").click()
        page.get_by_placeholder("Search all brands").fill("visitor")
        page.get_by_text("Visitor detection").click()
        dialog = page.locator("dialog-data-entry-flow")
        expect(dialog.get_by_text("Living room").first).to_be_visible()
        expect(dialog.get_by_text("Front door").first).to_be_visible()
        dialog.get_by_role("button", name="Submit").click()
        expect(dialog.get_by_text("It has learnt this home")).to_be_visible()
        api.wait_until_watching()
        check_card_and_dashboard_without_reload(page)
        page.close()

        assert api.get_state("visitor_present") == "off"
        assert api.get_visits(prepared_instance.playback.history_start, start), (
            "the backfill logged no visit"
        )
        assert instance.events == [], "backfilled visits fired events"
        entropies = [float(api.get_state(key)) for key in ENTROPIES]

        api.add_automation(
            "tell_me",
            {
                "alias": "Tell me about visits",
                "mode": "queued",
                "triggers": [
                    {
                        "trigger": "event",
                        "event_type": "visitor_detection_event",
                        "event_data": {"type": kind},
                    }
                    for kind in ("visit_started", "visit_ended")
                ],
                "actions": [
                    {
                        "action": "persistent_notification.create",
                        "data": {"message": "Received {{ trigger.event.data.type }}"},
                    }
                ],
            },
        )

        def get_messages():
            return [
                notification["message"]
                for notification in api.send_command("persistent_notification/get")
            ]

        instance.play_until(lambda: api.get_state("visitor_present") == "on", deadline=end)
        assert instance.time > start
        assert wait_until(get_messages) == ["Received visit_started"]

        instance.play_until(lambda: len(get_messages()) > 1, deadline=end + HOUR)
        assert get_messages() == ["Received visit_started", "Received visit_ended"]
        assert api.get_state("visitor_present") == "off"
        instance.play(end + HOUR + 2 * MINUTE)
        assert [float(api.get_state(key)) for key in ENTROPIES] != entropies

        started, ended = instance.events[:2]
        assert started["visit_id"] == ended["visit_id"]
        assert ended["door_confirmed"]
        assert abs(datetime.fromisoformat(ended["start"]).timestamp() - start) < MINUTE
        assert abs(datetime.fromisoformat(ended["end"]).timestamp() - end) < MINUTE

        page = open_page(instance, f"/config/devices/device/{api.device_id}")
        expect(page.get_by_text("Visitor present").first).to_be_visible()
    assert instance.log_problems == []
