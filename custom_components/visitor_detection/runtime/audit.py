"""Determines the user and the origin of a correction."""

from homeassistant.core import Context, Event, HomeAssistant, callback
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.limited_size_dict import LimitedSizeDict

from ..const import DOMAIN, EVENT_NOTIFICATION_ACTION
from ..engine.visits.corrections import AuditInfo, Origin
from .clock import get_timestamp

_DATA_NOTIFICATION_USERS: HassKey[dict[str, str | None]] = HassKey(f"{DOMAIN}_notification_users")
"""The user id of each recent notification action, by its context id."""
_MAX_NOTIFICATION_ACTIONS = 100


@callback
def async_track_notification_actions(hass: HomeAssistant) -> None:
    """Record who pressed each notification button.

    The context of an automation's action has no user, but its parent is the triggering event.
    """
    users = LimitedSizeDict[str, str | None](size_limit=_MAX_NOTIFICATION_ACTIONS)
    hass.data[_DATA_NOTIFICATION_USERS] = users

    @callback
    def handle_action(event: Event) -> None:
        users[event.context.id] = event.context.user_id

    hass.bus.async_listen(EVENT_NOTIFICATION_ACTION, handle_action)


@callback
def async_build_audit_info(hass: HomeAssistant, context: Context, origin: Origin) -> AuditInfo:
    """Return the audit data for `context`. A notification action overrides `origin`."""
    users = hass.data[_DATA_NOTIFICATION_USERS]
    if context.parent_id is not None and context.parent_id in users:
        return AuditInfo(get_timestamp(), Origin.NOTIFICATION, users[context.parent_id])
    return AuditInfo(get_timestamp(), origin, context.user_id)


async def async_get_user_names(hass: HomeAssistant) -> dict[str, str | None]:
    """Return the name of each user by user id."""
    return {user.id: user.name for user in await hass.auth.async_get_users()}
