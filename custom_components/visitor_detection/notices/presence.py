"""Notices about an absence, an open door, and an entry while all residents are away."""

from datetime import datetime, timedelta

from homeassistant.const import STATE_OFF, STATE_ON
from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util
import probatio

from ..engine.engine import EngineStatus
from ..engine.presence.models import PresenceEventType
from ..engine.units import HOUR
from .models import Notice, NoticeContext, NoticeKind
from .visits import overlaps_night

_NOT_BACK_EVENT_TYPE = "not_back"


def _get_since(context: NoticeContext) -> datetime | None:
    """Return the local time of the event's departure or entry, or None if it is unknown."""
    since = dt_util.parse_datetime(str(context.event.get("since")))
    return since and dt_util.as_local(since)


async def _async_build_absence_notice(context: NoticeContext) -> Notice | None:
    """Return the notice for a departure at night, a long absence, the return or an open door."""
    tag = context.build_tag("absence")
    translate = context.catalog.translate
    options = context.options
    match context.event_type:
        case PresenceEventType.HOME_EMPTIED:
            since = _get_since(context)
            if since and overlaps_night(since, since, options["start"], options["end"]):
                message = translate("notice_left_at_night", time=context.format_time(since))
                return Notice(tag, message, {})
        case PresenceEventType.HOME_OCCUPIED:
            if context.has_sounded(tag):
                message = translate("notice_returned", time=context.format_time(dt_util.now()))
                return Notice(tag, message, {}, is_resolved=True)
        case event_type if event_type == _NOT_BACK_EVENT_TYPE:
            return await _async_build_not_back_notice(context, tag)
        case _:
            return _build_door_notice(context)
    return None


async def _async_build_not_back_notice(context: NoticeContext, tag: str) -> Notice | None:
    """Return a notice, once for each published absence that has lasted `hours`."""
    timestamp = await context.coordinator.manager.async_read(
        lambda engine: engine.empty_since if engine.is_absence_published else None
    )
    hours = context.options["hours"]
    if timestamp is None or not 0 < hours * HOUR <= dt_util.utcnow().timestamp() - int(timestamp):
        return None
    subject = f"{tag} {timestamp}"
    if context.was_sent(subject):
        return None
    context.history.async_set(context.sender, subject, True)
    since = context.format_time(dt_util.utc_from_timestamp(timestamp))
    return Notice(tag, context.catalog.translate("notice_not_back", time=since), {})


def _build_door_notice(context: NoticeContext) -> Notice | None:
    """Return the notice for a door that has been open for `minutes`, or for its closing.

    Carers often leave the door open during a visit, so the notice waits for the visit's end.
    """
    tag = context.build_tag("door")
    translate = context.catalog.translate
    doors = [context.hass.states.get(entity_id) for entity_id in context.options["doors"]]
    if context.has_sounded(tag):
        if not all(door and door.state == STATE_OFF for door in doors):
            return None
        message = translate("notice_door_closed", time=context.format_time(dt_util.now()))
        notice = Notice(tag, message, {}, quiet=True, is_resolved=True)
    else:
        latest = dt_util.utcnow() - timedelta(minutes=context.options["minutes"], seconds=-1)
        open_doors = [
            door
            for door in doors
            if door and door.state == STATE_ON and door.last_changed <= latest
        ]
        if not open_doors:
            return None
        since = context.format_time(open_doors[0].last_changed)
        notice = Notice(tag, translate("notice_door_open", door=open_doors[0].name, time=since), {})
    snapshot = context.coordinator.data
    is_suppressed = snapshot.status is EngineStatus.PAUSED or (
        snapshot.present and not notice.is_resolved
    )
    return None if is_suppressed else notice


async def _async_build_entry_notice(context: NoticeContext) -> Notice | None:
    """Return the notice for an entry while all residents are reported away."""
    since = _get_since(context)
    if since is None or context.event_type != PresenceEventType.ENTRY_WHILE_AWAY:
        return None
    message = context.catalog.translate("notice_entry", time=context.format_time(since))
    return Notice(context.build_tag("entry"), message, {})


ABSENCE = NoticeKind(
    probatio.Schema(
        {
            probatio.Optional("start", default="23:00"): cv.time,
            probatio.Optional("end", default="06:00"): cv.time,
            probatio.Optional("hours", default=0): cv.positive_float,
            probatio.Optional("doors", default=list): cv.entity_ids,
            probatio.Optional("minutes", default=10): cv.positive_float,
        }
    ),
    _async_build_absence_notice,
)
ENTRY_WHILE_AWAY = NoticeKind(probatio.Schema({}), _async_build_entry_notice)
