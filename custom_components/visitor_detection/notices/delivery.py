"""Sends a notice to the companion app, or else as a persistent notification."""

import asyncio
import re
from urllib.parse import quote, urlencode, urlsplit

from homeassistant.components import persistent_notification
from homeassistant.const import Platform
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import device_registry as dr
from homeassistant.util import slugify

from ..const import DOMAIN, LOGGER
from .models import Notice, NoticeContext

_AUDIBLE_DATA = {"priority": "high"}
_QUIET_DATA = {
    "channel": "Visitor detection updates",
    "importance": "low",
    "push": {"interruption-level": "passive"},
}
_MARKDOWN_SYNTAX = re.compile(r"[][\\`*_<>#~&|@]|:(?=//)|(?<=www)\.")


def build_url(dashboard: str, notice: Notice) -> str:
    """Return the path that opens the subject of `notice` on `dashboard`, a path or a URL."""
    path = quote(urlsplit(dashboard.strip()).path.strip("/"), safe="/%")
    query = urlencode({f"{DOMAIN}_{key}": value for key, value in notice.link.items()})
    return f"/{path}?{query}" if query else f"/{path}"


async def async_deliver(context: NoticeContext, notice: Notice, title: str, url: str) -> None:
    """Send `notice` to each phone that still exists, or else create a persistent notification."""
    registry = dr.async_get(context.hass)
    devices = (registry.async_get(phone_id) for phone_id in context.phone_ids)
    phones = [device for device in devices if isinstance(device, dr.DeviceEntry)]
    await asyncio.gather(
        *(_async_send_to_phone(context, notice, title, url, phone) for phone in phones)
    )
    if not phones:
        message = f"{_escape_markdown(notice.message)}\n\n[{_escape_markdown(title)}]({url})"
        persistent_notification.async_create(context.hass, message, title, notice.tag)


async def _async_send_to_phone(
    context: NoticeContext, notice: Notice, title: str, url: str, phone: dr.DeviceEntry
) -> None:
    """Send `notice` to `phone`. A failure is logged, so that it does not affect other phones."""
    # The Android app renders HTML.
    bracket = "<" if phone.manufacturer == "Apple" else "&lt;"
    service = slugify(f"mobile_app_{phone.name}")
    service_data = {
        "title": title.replace("<", bracket),
        "message": notice.message.replace("<", bracket),
        "data": {
            **(_QUIET_DATA if notice.quiet else _AUDIBLE_DATA),
            "tag": notice.tag,
            "url": url,
            "clickAction": url,
            "actions": [dict(button) for button in notice.buttons],
        },
    }
    try:
        await context.hass.services.async_call(
            Platform.NOTIFY, service, service_data, blocking=True, context=context.call_context
        )
    except HomeAssistantError as err:
        LOGGER.warning("Could not send a notice with notify.%s: %s", service, err)
    except Exception:  # noqa: BLE001
        LOGGER.exception("Unexpected error from notify.%s", service)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)
