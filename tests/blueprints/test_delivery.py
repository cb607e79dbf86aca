"""Behaviour shared by the notification blueprints: payloads, failures, links and escaping."""

from homeassistant.core import Context
from homeassistant.exceptions import Unauthorized
from homeassistant.helpers import device_registry as dr
from homeassistant.util.yaml import load_yaml
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.visitor_detection.const import DOMAIN
from tests.integration.harness import get_timestamp

from .conftest import BLUEPRINTS, Phone, get_persistent_notifications

NOTIFICATION_BLUEPRINTS = {
    path.stem: load_yaml(path)
    for path in sorted(BLUEPRINTS.rglob("*.yaml"))
    if path.stem != "guest_mode"
}
FORWARD = [{"event": "forwarded", "event_data": {"text": "{{ title }}|{{ message }}|{{ url }}"}}]
MESSAGE = "The sensors suggest a visit that began at 08:01. Was this a visit?"


@pytest.fixture
def send_notification(home, fake_detector, use_blueprint):
    """Trigger one notification, and return its visit's id."""

    async def send_notification(*phones, **inputs):
        ids = [phone.id for phone in phones]
        await use_blueprint("notify_on_visit", home=home.device_id, phones=ids, **inputs)
        fake_detector.set_candidates((get_timestamp("08:01"), None))
        await home.advance_by(minutes=2)
        return home.events[0]["visit_id"]

    return send_notification


@pytest.mark.parametrize("name", NOTIFICATION_BLUEPRINTS)
def test_blueprint_stores_no_trace(name):
    assert NOTIFICATION_BLUEPRINTS[name]["trace"] == {"stored_traces": 0}


async def test_action_requires_administrator(hass, home, phone, hass_read_only_user):
    data = {"device_id": home.device_id, "kind": "weekly_digest", "phones": phone.id}
    context = Context(user_id=hass_read_only_user.id)
    with pytest.raises(Unauthorized):
        await hass.services.async_call(DOMAIN, "send_notice", data, blocking=True, context=context)
    assert phone.pushes == []
    await hass.services.async_call(DOMAIN, "send_notice", data, blocking=True)
    assert len(phone.pushes) == 1


async def test_payload_has_tag_url_buttons_and_priority(home, send_notification, phone):
    visit_id = await send_notification(phone, dashboard="/dashboard-care/0")
    await phone.press_button("Yes, a visit")

    url = f"/dashboard-care/0?visitor_detection_visit={visit_id}"
    common = {"tag": f"visit-{home.device_id}-{visit_id}", "url": url, "clickAction": url}
    buttons = [
        {"action": f"VISITOR_DETECTION:{home.device_id}:{answer}:{visit_id}", "title": title}
        for answer, title in (
            ("confirm", "Yes, a visit"),
            ("reject", "No, not a visit"),
            ("dont_know", "Don't know"),
        )
    ]
    question, answer = phone.pushes
    assert question == {
        "title": "Flat",
        "message": MESSAGE,
        "data": common | {"actions": buttons, "priority": "high"},
    }
    assert answer["data"] == common | {
        "actions": [],
        "channel": "Visitor detection updates",
        "importance": "low",
        "push": {"interruption-level": "passive"},
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dashboard", "path"),
    [
        ("", "/"),
        (" dashboard-care/mum/ ", "/dashboard-care/mum"),
        ("https://home.example:8123/lovelace/2?edit=1", "/lovelace/2"),
    ],
)
async def test_dashboard_input_is_normalized(send_notification, phone, dashboard, path):
    visit_id = await send_notification(phone, dashboard=dashboard)
    assert phone.url == f"{path}?visitor_detection_visit={visit_id}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "count", "error"),
    [("deleted", 5, None), ("unreachable", 5, "Not connected"), ("no action", 5, "not found")],
)
async def test_failing_phones_do_not_block_others(
    hass, send_notification, phone, tablet, expected_errors, fault, count, error
):
    forwarded = async_capture_events(hass, "forwarded")
    failing = [Phone(hass, f"Old {number}") for number in range(count)]
    for failing_phone in failing:
        failing_phone.reachable = False
        if fault != "unreachable":
            (failing_phone.delete if fault == "deleted" else failing_phone.remove_action)()
    expected_errors.extend([error] if error else [])
    await send_notification(*failing, phone, tablet, also=FORWARD)

    assert phone.messages == tablet.messages == [MESSAGE]
    assert (len(forwarded), get_persistent_notifications(hass)) == (1, [])


async def test_failing_extra_action_does_not_block_phones(
    send_notification, phone, expected_errors
):
    expected_errors.append("not found")
    await send_notification(phone, also=[{"action": "notify.gone"}])
    assert phone.messages == [MESSAGE]


@pytest.mark.parametrize("had_phone", [False, True])
async def test_persistent_notification_is_used_without_phone(
    hass, home, fake_detector, send_notification, phone, had_phone
):
    forwarded = async_capture_events(hass, "forwarded")
    phone.delete()
    visit_id = await send_notification(*[phone] * had_phone, also=FORWARD)
    url = f"/visitor-detection?visitor_detection_visit={visit_id}"
    assert [notification["message"] for notification in get_persistent_notifications(hass)] == [
        f"{MESSAGE}\n\n[Flat]({url})"
    ]
    assert [event.data["text"] for event in forwarded] == [f"Flat|{MESSAGE}|{url}"]

    fake_detector.set_candidates()
    await home.advance_by(minutes=2)
    (notification,) = get_persistent_notifications(hass)
    assert notification["message"].startswith("Withdrawn")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{{ 1 + 1 }}", "{start}", "1.50", "None", "[1]", "Mum & 'Dad\\"])
async def test_dwelling_name_is_not_rendered_as_template(
    hass, home, send_notification, phone, tablet, name
):
    dr.async_get(hass).async_update_device(home.device_id, name_by_user=name)
    await send_notification(phone, tablet)
    assert phone.pushes[0]["title"] == tablet.pushes[0]["title"] == name


async def test_html_is_escaped_for_android(hass, home, send_notification, phone, tablet):
    dr.async_get(hass).async_update_device(home.device_id, name_by_user="<b>Flat")
    await send_notification(phone, tablet)
    assert (phone.pushes[0]["title"], tablet.pushes[0]["title"]) == ("<b>Flat", "&lt;b>Flat")


async def test_markdown_is_escaped_in_persistent_notification(hass, home, send_notification):
    dr.async_get(hass).async_update_device(home.device_id, name_by_user="![a](http://b) *<c>\\")
    await send_notification()
    assert (
        r"[!\[a\](http\://b) \*\<c\>\\](/visitor-detection?"
        in get_persistent_notifications(hass)[0]["message"]
    )
