"""The card's websocket commands, their permission checks, and their subscriptions."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from datetime import date, tzinfo
from typing import Concatenate

from homeassistant.auth.models import User
from homeassistant.auth.permissions.const import POLICY_CONTROL, POLICY_READ
from homeassistant.components.websocket_api import async_register_command
from homeassistant.components.websocket_api.connection import ActiveConnection
from homeassistant.components.websocket_api.const import (
    ERR_INVALID_FORMAT,
    ERR_NOT_FOUND,
    ERR_UNAUTHORIZED,
)
from homeassistant.components.websocket_api.decorators import async_response, websocket_command
from homeassistant.config_entries import (
    SIGNAL_CONFIG_ENTRY_CHANGED,
    ConfigEntry,
    ConfigEntryChange,
)
from homeassistant.const import (
    CONF_METHOD,
    STATE_UNAVAILABLE,
    STATE_UNKNOWN,
    Platform,
)
from homeassistant.core import HomeAssistant, State, callback
from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.event import async_track_utc_time_change
from homeassistant.helpers.service import async_get_device_and_config_entry
from homeassistant.helpers.typing import VolDictType
from homeassistant.util import dt as dt_util
import probatio

from ..const import CONF_MEASURE, CONF_PLANS, CONF_RESIDENTS, DOMAIN, LOGGER, METHOD_ENTROPY
from ..coordinator import VisitorConfigEntry
from ..engine.detectors.baselines.hourly_measures import Measure
from ..engine.engine import EngineStatus
from ..engine.units import JsonObject
from ..localization import Translator
from ..permissions import async_get_read_permissions, async_has_permission
from ..runtime.audit import async_get_user_names
from ..runtime.clock import get_timestamp
from .card_data import (
    ViewContext,
    get_advice_key,
    get_failed_sources,
    serialize_day,
    serialize_days,
    serialize_overview,
    serialize_planned_visit_details,
    serialize_visit_details,
)

_REFRESH_SECOND = 15
"""The second of each minute at which to refresh, after the engine has processed the last minute."""


class Subscription:
    """A subscription that survives entry reloads. `get_response` checks permissions each time."""

    def __init__(
        self,
        hass: HomeAssistant,
        connection: ActiveConnection,
        message_id: int,
        get_response: Callable[[], Awaitable[JsonObject]],
    ) -> None:
        self._hass = hass
        self._connection = connection
        self._message_id = message_id
        self._get_response = get_response
        self._listeners = ExitStack()
        self._coordinator_listeners = ExitStack()
        self._task: asyncio.Task[None] | None = None
        self._is_stale = False
        self._last_response: JsonObject | None = None

    @callback
    def async_start(self) -> None:
        hass = self._hass
        self._listeners.callback(
            async_dispatcher_connect(
                hass, SIGNAL_CONFIG_ENTRY_CHANGED, self._async_handle_entry_change
            )
        )
        # Room activity and elapsed time change the response without changing the snapshot.
        self._listeners.callback(
            async_track_utc_time_change(hass, self._async_refresh, second=_REFRESH_SECOND)
        )
        self._connection.subscriptions[self._message_id] = self._async_stop
        self._connection.send_result(self._message_id)
        self._async_subscribe_coordinators()

    @callback
    def _async_stop(self) -> None:
        self._listeners.close()
        self._coordinator_listeners.close()
        if self._task is not None:
            self._task.cancel()

    @callback
    def _async_handle_entry_change(self, _: ConfigEntryChange, entry: ConfigEntry) -> None:
        if entry.domain == DOMAIN:
            self._async_subscribe_coordinators()

    @callback
    def _async_subscribe_coordinators(self) -> None:
        self._coordinator_listeners.close()
        for entry in self._hass.config_entries.async_loaded_entries(DOMAIN):
            self._coordinator_listeners.callback(
                entry.runtime_data.async_add_listener(self._async_refresh)
            )
        self._async_refresh()

    @callback
    def _async_refresh(self, *_: object) -> None:
        self._is_stale = True
        if self._task is None or self._task.done():
            self._task = self._hass.async_create_background_task(
                self._async_send_updates(), f"{DOMAIN} card", eager_start=False
            )

    async def _async_send_updates(self) -> None:
        """Recompute the response until it is current, and send it if it differs from the last."""
        while self._is_stale:
            self._is_stale = False
            try:
                response = await self._get_response()
            except Exception as err:  # noqa: BLE001
                # Replace the stale response. Log only the type: the message may contain timestamps.
                response = {"error": "failed"}
                if response != self._last_response:
                    LOGGER.error("Computing the card's response failed with %s", type(err).__name__)
            if response != self._last_response:
                self._last_response = response
                self._connection.send_event(self._message_id, response)


MAX_DAY_COUNT = 31
_PHONE_LOCATIONS: dict[object, str] = {False: "home", True: "away"}

_DATE_SCHEMA = probatio.All(cv.date, probatio.Range(date(2000, 1, 1), date(3000, 1, 1)))
_COMMON_FIELDS: VolDictType = {
    probatio.Required("device_id"): cv.string,
    probatio.Optional("time_zone"): probatio.All(cv.string, probatio.Length(max=64)),
    probatio.Optional("language"): cv.language,
    probatio.Optional("include_planned", default=True): bool,
    probatio.Optional("subscribe", default=False): bool,
}


@dataclass(frozen=True)
class CardRequest:
    """A command from a user who may read the dwelling's visit log."""

    hass: HomeAssistant
    user: User
    entry: VisitorConfigEntry
    view: ViewContext
    fields: JsonObject

    async def async_read[**P, T](
        self, serialize: Callable[Concatenate[ViewContext, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `serialize` with the view context in the engine's thread."""
        manager = self.entry.runtime_data.manager
        return await manager.async_read(lambda _: serialize(self.view, *args, **kwargs))


type CommandHandler = Callable[[CardRequest], Awaitable[JsonObject]]


async def _async_get_overview(request: CardRequest) -> JsonObject:
    entry = request.entry
    permissions = request.view.permissions
    coordinator = entry.runtime_data
    manager = entry.runtime_data.manager
    overview = await request.async_read(serialize_overview, request.fields["first_weekday"])
    states = {
        key: request.hass.states.get(entity_id) for key, entity_id in manager.entity_ids.items()
    }
    live_keys = {key for key, state in states.items() if state and _is_reporting(state)}
    failed_sources = (
        {} if manager.catching_up else await request.async_read(get_failed_sources, live_keys)
    )
    snapshot = coordinator.data if coordinator.last_update_success else None
    assessment = snapshot.assessment if snapshot else None
    return overview | {
        "now": request.view.now,
        "status": snapshot.status if snapshot else EngineStatus.NO_DATA,
        "learning_hours_left": snapshot and snapshot.training_hours_left,
        "present": snapshot and snapshot.present,
        "occupancy": snapshot.occupancy if snapshot and permissions.occupancy else None,
        "advice": get_advice_key(snapshot, manager.catching_up, bool(failed_sources)),
        "sensors_down": [
            manager.entity_ids[key] for key, is_readable in failed_sources.items() if is_readable
        ],
        "quality": asdict(assessment) if assessment and permissions.quality else None,
        "no_quality_reason": _get_no_quality_reason(entry)
        if snapshot and not assessment and permissions.quality
        else None,
        "phones": await _async_get_phones(request) if permissions.resident_locations else [],
        "may_correct": async_has_permission(request.hass, request.user, entry, POLICY_CONTROL),
        "has_calls": permissions.planned_visits and bool(entry.options.get(CONF_PLANS)),
        "entropy_method": entry.options.get(CONF_METHOD) == METHOD_ENTROPY,
    }


def _is_reporting(state: State) -> bool:
    """Return whether a source works. An event entity is unknown until its first event."""
    if state.state == STATE_UNKNOWN:
        return state.domain == Platform.EVENT
    return state.state != STATE_UNAVAILABLE


def _get_no_quality_reason(entry: VisitorConfigEntry) -> str:
    """Return why the sensor quality cannot be assessed."""
    if entry.options.get(CONF_METHOD, "auto") != "auto":
        return "method"
    return "residents" if entry.options.get(CONF_RESIDENTS, 1) > 1 else "history"


async def _async_get_phones(request: CardRequest) -> list[JsonObject]:
    """Return the name of each resident's `person`, and whether it is at home, away or unknown."""
    entity_ids = request.entry.runtime_data.manager.entity_ids
    away_states = await request.async_read(lambda view: view.queries.get_resident_away_states())
    return [
        {"name": state.name, "location": _PHONE_LOCATIONS.get(is_away, "unknown")}
        for key, is_away in away_states.items()
        if (state := request.hass.states.get(entity_ids.get(key, key)))
    ]


async def _async_get_day(request: CardRequest) -> JsonObject:
    measure = Measure(request.entry.options.get(CONF_MEASURE) or Measure.MPE)
    day = request.fields.get("date", request.view.today)
    return await request.async_read(serialize_day, day, measure)


async def _async_get_days(request: CardRequest) -> JsonObject:
    return await request.async_read(
        serialize_days, request.fields["first"], request.fields["count"]
    )


async def _async_get_details(request: CardRequest) -> JsonObject:
    if "call_id" in request.fields:
        return await request.async_read(serialize_planned_visit_details, request.fields["call_id"])
    return await request.async_read(serialize_visit_details, request.fields.get("visit_id", ""))


_COMMANDS: dict[str, tuple[CommandHandler, VolDictType]] = {
    "overview": (
        _async_get_overview,
        {probatio.Optional("first_weekday", default=0): probatio.All(int, probatio.Range(0, 6))},
    ),
    "day": (_async_get_day, {probatio.Optional("date"): _DATE_SCHEMA}),
    "days": (
        _async_get_days,
        {
            probatio.Required("first"): _DATE_SCHEMA,
            probatio.Required("count"): probatio.All(int, probatio.Range(1, MAX_DAY_COUNT)),
        },
    ),
    "details": (
        _async_get_details,
        {probatio.Exclusive(key, "subject"): cv.string for key in ("visit_id", "call_id")},
    ),
}


@callback
def async_register_commands(hass: HomeAssistant) -> None:
    for name, (handler, fields) in _COMMANDS.items():
        _async_register_command(hass, name, handler, fields)


@callback
def _async_register_command(
    hass: HomeAssistant, name: str, handler: CommandHandler, fields: VolDictType
) -> None:
    @websocket_command({probatio.Required("type"): f"{DOMAIN}/{name}", **_COMMON_FIELDS, **fields})
    @async_response
    async def handle_command(
        hass: HomeAssistant, connection: ActiveConnection, msg: JsonObject
    ) -> None:
        async def get_response() -> JsonObject:
            return await _async_run_handler(hass, connection.user, handler, msg)

        # Subscribe before any await: if the connection closed first, nothing would unsubscribe.
        if msg["subscribe"]:
            Subscription(hass, connection, msg["id"], get_response).async_start()
        elif "error" in (result := await get_response()):
            connection.send_error(
                msg["id"],
                result["error"],
                f"Cannot read the dwelling with device_id {msg['device_id']}",
            )
        else:
            connection.send_result(msg["id"], result)

    async_register_command(hass, handle_command)


async def _async_run_handler(
    hass: HomeAssistant, user: User, handler: CommandHandler, msg: JsonObject
) -> JsonObject:
    """Check the time zone, device and permission in `msg`, and return the response or an error."""
    if (
        time_zone := await _async_get_time_zone(msg.get("time_zone", hass.config.time_zone))
    ) is None:
        return {"error": ERR_INVALID_FORMAT}
    translator = await Translator.async_load(hass, msg.get("language", hass.config.language))
    user_names = await async_get_user_names(hass)
    entry: VisitorConfigEntry
    try:
        _, entry = async_get_device_and_config_entry(hass, DOMAIN, msg["device_id"])
    except ServiceValidationError:
        return {"error": ERR_NOT_FOUND}
    if not async_has_permission(hass, user, entry, POLICY_READ):
        return {"error": ERR_UNAUTHORIZED}
    permissions = async_get_read_permissions(hass, user, entry)
    if not msg["include_planned"]:
        permissions = replace(permissions, planned_visits=False)
    serializer = entry.runtime_data.manager.create_serializer().with_permissions(permissions)
    view = ViewContext(
        replace(serializer, translator=translator, user_names=user_names),
        time_zone,
        get_timestamp(),
    )
    return await handler(CardRequest(hass, user, entry, view, msg))


async def _async_get_time_zone(name: str) -> tzinfo | None:
    try:
        return await dt_util.async_get_time_zone(name)
    except ValueError:
        return None
