"""Tests a repair flow in Home Assistant's own dialog."""

from playwright.sync_api import expect

from tools.instance.api import wait_until
from visitor_detection.engine.units import MINUTE


def test_repair_flow_continues_without_disabled_door(instance, open_page):
    api = instance.api
    (door,) = instance.playback.recording.doors
    api.send_command(
        "config/entity_registry/update", entity_id=door, name="*Porch*", disabled_by="user"
    )
    instance.play(instance.now + 2 * MINUTE, [])
    page = open_page(instance, "/config/repairs")
    page.locator("ha-list-item-button", has_text="*Porch* is gone").click()
    dialog = page.locator("dialog-data-entry-flow")
    expect(dialog.get_by_text("*Porch* has been deleted or disabled")).to_be_visible()
    dialog.get_by_text("Go on without it").click()
    wait_until(
        lambda: all(
            issue["domain"] != "visitor_detection"
            for issue in api.send_command("repairs/list_issues")["issues"]
        )
    )
    api.wait_until_watching()
    assert instance.log_problems == []
