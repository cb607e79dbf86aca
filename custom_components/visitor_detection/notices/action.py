"""The `send_notice` action, which the blueprints call."""

from homeassistant.const import ATTR_DEVICE_ID
from homeassistant.core import (
    HomeAssistant,
    ServiceCall,
    ServiceResponse,
    SupportsResponse,
    callback,
)
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers import device_registry as dr
from homeassistant.helpers.service import async_register_admin_service
import probatio

from ..const import DOMAIN
from ..engine.reporting.catalog import MessageCatalog
from . import planned_visits, presence, summaries, visits
from .delivery import async_deliver, build_url
from .history import async_get_history
from .models import NoticeContext, NoticeKind

KINDS: dict[str, NoticeKind] = {
    "absence": presence.ABSENCE,
    "entry_while_away": presence.ENTRY_WHILE_AWAY,
    "no_company": summaries.NO_COMPANY,
    "planned_visit": planned_visits.PLANNED_VISIT,
    "unexpected_visitor": visits.UNEXPECTED_VISITOR,
    "visit": visits.ANY_VISIT,
    "visitor_at_night": visits.VISITOR_AT_NIGHT,
    "weekly_digest": summaries.WEEKLY_DIGEST,
}
_SCHEMA = probatio.Schema(
    {
        probatio.Required(ATTR_DEVICE_ID): cv.string,
        probatio.Required("kind"): probatio.In(KINDS),
        probatio.Optional("phones", default=list): probatio.All(probatio.EnsureList(), [cv.string]),
        probatio.Optional("dashboard", default="/visitor-detection"): cv.string,
        probatio.Optional("sender", default=""): cv.string,
        probatio.Optional("options", default=dict): dict,
        probatio.Optional("event", default=dict): dict,
    }
)


async def _async_send_notice(call: ServiceCall) -> ServiceResponse:
    """Send the notice that is due, if any. `notices` in the response has zero or one items."""
    hass = call.hass
    kind = KINDS[call.data["kind"]]
    context = NoticeContext(
        hass=hass,
        call_context=call.context,
        device_id=call.data[ATTR_DEVICE_ID],
        phone_ids=call.data["phones"],
        sender=call.data["sender"],
        options=kind.options_schema(call.data["options"]),
        event=call.data["event"],
        catalog=MessageCatalog.for_language(hass.config.language),
        history=await async_get_history(hass),
    )
    notice = await kind.build_notice(context)
    if notice is None:
        return {"notices": []}
    device = dr.async_get(hass).async_get(context.device_id)
    title = (device and (device.name_by_user or device.name)) or ""
    url = build_url(call.data["dashboard"], notice)
    context.record_notice(notice)
    await async_deliver(context, notice, title, url)
    return {
        "notices": [{"title": title, "message": notice.message, "url": url, "quiet": notice.quiet}]
    }


@callback
def async_setup_notices(hass: HomeAssistant) -> None:
    """Register the action for automations and administrators.

    It reads the whole log, applies answers and reaches any phone, so other users may not call it.
    """
    async_register_admin_service(
        hass, DOMAIN, "send_notice", _async_send_notice, _SCHEMA, SupportsResponse.OPTIONAL
    )
