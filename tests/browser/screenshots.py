"""Regenerates the screenshots in docs/images. pytest collects it only when given its path."""

from playwright.sync_api import expect
import pytest

from tools.demo.configuration import configure_demo
from tools.instance import REPOSITORY_ROOT, Instance, create_playback, install_integration
from visitor_detection.engine.units import DAY, HOUR

IMAGES = REPOSITORY_ROOT / "docs/images"
CARD = {"type": "custom:visitor-detection-card"}


def get_viewport_options(width, height):
    return {"viewport": {"width": width, "height": height}, "device_scale_factor": 1.25}


def take_screenshot(page, name, element):
    page.mouse.move(0, 0)
    page.wait_for_timeout(1500)
    element.screenshot(path=IMAGES / f"{name}.png")


@pytest.fixture(scope="module")
def demo_instance(tmp_path_factory):
    instance = Instance.prepare(tmp_path_factory.mktemp("demo"), create_playback(21))
    install_integration(instance.config_directory)
    with instance:
        configure_demo(instance)
        instance.play(instance.playback.live_start + DAY + 12 * HOUR)
        cards = [CARD | {"device_id": instance.api.device_id}]
        views = [{"type": "panel", "cards": cards}]
        instance.api.add_dashboard("my-visitors", {"views": views})
        yield instance


def test_card_screenshot(demo_instance, open_page):
    page = open_page(demo_instance, "/my-visitors/0", **get_viewport_options(1160, 1000))
    expect(page.locator(".lanes")).to_be_visible()
    element = page.locator("visitor-detection-card ha-card")
    element.evaluate("card => card.style.height = 'auto'")
    take_screenshot(page, "card", element)


def test_phone_screenshots(demo_instance, open_page):
    page = open_page(demo_instance, "/visitor-detection", **get_viewport_options(390, 800))
    page.locator(".questions").get_by_role("button", name="Physiotherapist").click()
    take_screenshot(page, "card-call", page)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Add a visit").click()
    take_screenshot(page, "card-add", page)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Month").click()
    page.locator(".counts").scroll_into_view_if_needed()
    take_screenshot(page, "card-month", page)


def test_setup_screenshot(prepared_instance, tmp_path, open_page):
    with prepared_instance.copy(tmp_path / "config") as instance:
        for name, device_class in (("Doorbell motion", "motion"), ("Front room door", "door")):
            attributes = {"friendly_name": name, "device_class": device_class}
            path = f"states/binary_sensor.{name.lower().replace(' ', '_')}"
            instance.api.request_json(path, {"state": "off", "attributes": attributes})
        page = open_page(
            instance, "/config/integrations/dashboard", **get_viewport_options(900, 1700)
        )
        page.get_by_role("button", name="Add integration").click()
        page.get_by_placeholder("Search all brands").fill("visitor")
        page.get_by_text("Visitor detection").click()
        expect(page.get_by_text("Front door").first).to_be_visible()
        take_screenshot(page, "setup", page.locator("dialog-data-entry-flow dialog"))
