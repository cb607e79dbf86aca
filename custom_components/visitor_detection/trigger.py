"""Automation triggers. They listen to events, not states, so a restart does not repeat them."""

from collections.abc import Mapping
from typing import Any, ClassVar, override

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import ATTR_DEVICE_ID, CONF_OPTIONS, CONF_TARGET, CONF_TYPE
from homeassistant.core import CALLBACK_TYPE, Event, HomeAssistant, callback
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.trigger import (
    Trigger,
    TriggerActionRunner,
    TriggerConfig,
    TriggerNotTriggeredReporter,
)
from homeassistant.helpers.typing import ConfigType, VolDictType
from homeassistant.util import dt as dt_util
import probatio

from .const import EVENT, PLANNED_VISIT_EVENT_PREFIX
from .engine.events import PlannedVisitEventType, VisitEventType
from .engine.planned_visits.models import Outcome
from .engine.presence.models import PresenceEvent, PresenceEventType
from .engine.reporting.serializers import format_timestamp
from .runtime.notifications import SIGNAL_PRESENCE
from .targets import async_get_targeted_entries

CONF_ONLY_UNPLANNED = "only_unplanned"
CONF_OUTCOMES = "outcomes"
CONF_CHANGES = "changes"

OUTCOMES = [outcome.value for outcome in Outcome if outcome is not Outcome.PENDING]


class DwellingTrigger(Trigger):
    """Resolves its target at each event, so that a dwelling may be added or moved later."""

    _options_schema: ClassVar[VolDictType] = {}

    @classmethod
    @override
    async def async_validate_config(cls, hass: HomeAssistant, config: ConfigType) -> ConfigType:
        schema = {
            probatio.Optional(CONF_TARGET): cv.TARGET_FIELDS,
            probatio.Required(CONF_OPTIONS, default={}): cls._options_schema,
        }
        return dict(probatio.Schema(schema)(config))

    def __init__(self, hass: HomeAssistant, config: TriggerConfig) -> None:
        super().__init__(hass, config)
        self._target = config.target
        self._options = config.options or {}


class BusEventTrigger(DwellingTrigger):
    """Fires for the integration's bus events, and passes the event as `trigger.event`."""

    _event_type: ClassVar[str]

    def _matches_event(self, data: Mapping[str, Any]) -> bool:
        return bool(data[CONF_TYPE] == self._event_type)

    @override
    async def async_attach_runner(
        self,
        run_action: TriggerActionRunner,
        did_not_trigger: TriggerNotTriggeredReporter | None = None,
    ) -> CALLBACK_TYPE:
        @callback
        def handle_event(event: Event) -> None:
            device_id = event.data.get(ATTR_DEVICE_ID)
            if device_id in async_get_targeted_entries(
                self._hass, self._target
            ) and self._matches_event(event.data):
                payload = {ATTR_DEVICE_ID: device_id, "event": event}
                run_action(payload, event.data[CONF_TYPE].replace("_", " "), event.context)

        return self._hass.bus.async_listen(EVENT, handle_event)


class VisitStartedTrigger(BusEventTrigger):
    """Fires when a visit is detected."""

    _event_type = VisitEventType.STARTED
    _options_schema: ClassVar[VolDictType] = {
        probatio.Optional(CONF_ONLY_UNPLANNED, default=False): cv.boolean
    }

    @override
    def _matches_event(self, data: Mapping[str, Any]) -> bool:
        return super()._matches_event(data) and not (
            self._options[CONF_ONLY_UNPLANNED] and data["planned"]
        )


class VisitEndedTrigger(VisitStartedTrigger):
    """Fires when the end of a visit is confirmed."""

    _event_type = VisitEventType.ENDED


class VisitRetractedTrigger(BusEventTrigger):
    """Fires when a visit is retracted. It has no `only_unplanned`: such a visit has no match."""

    _event_type = VisitEventType.RETRACTED


class PlannedVisitOverdueTrigger(BusEventTrigger):
    """Fires when a planned visit's grace period ends without a detected visit."""

    _event_type = PLANNED_VISIT_EVENT_PREFIX + PlannedVisitEventType.OVERDUE


class PlannedVisitOutcomeTrigger(BusEventTrigger):
    """Fires when a planned visit's outcome is decided and, optionally, when it changes."""

    _options_schema: ClassVar[VolDictType] = {
        probatio.Optional(CONF_OUTCOMES, default=list): probatio.All(
            probatio.EnsureList(), [probatio.In(OUTCOMES)]
        ),
        probatio.Optional(CONF_CHANGES, default=True): cv.boolean,
    }

    @override
    def _matches_event(self, data: Mapping[str, Any]) -> bool:
        if (outcome := data.get("outcome")) not in (self._options[CONF_OUTCOMES] or OUTCOMES):
            return False
        if data[CONF_TYPE] == PLANNED_VISIT_EVENT_PREFIX + PlannedVisitEventType.CHANGED:
            return bool(self._options[CONF_CHANGES] and data["previous_outcome"] != outcome)
        return bool(data[CONF_TYPE] == f"{PLANNED_VISIT_EVENT_PREFIX}{outcome}")


class PresenceTrigger(DwellingTrigger):
    """Fires for one type of presence event, and passes its start time as `trigger.since`."""

    def __init__(self, hass: HomeAssistant, config: TriggerConfig) -> None:
        super().__init__(hass, config)
        self._event_type = PresenceEventType(config.key.rpartition(".")[2])

    @override
    async def async_attach_runner(
        self,
        run_action: TriggerActionRunner,
        did_not_trigger: TriggerNotTriggeredReporter | None = None,
    ) -> CALLBACK_TYPE:
        @callback
        def handle_event(source_entry: ConfigEntry, event: PresenceEvent) -> None:
            if event.event_type is not self._event_type:
                return
            since = event.since and format_timestamp(event.since, dt_util.get_default_time_zone())
            for device_id, entry in async_get_targeted_entries(self._hass, self._target).items():
                if entry is source_entry:
                    payload = {ATTR_DEVICE_ID: device_id, "since": since}
                    run_action(payload, event.event_type.replace("_", " "))

        return async_dispatcher_connect(self._hass, SIGNAL_PRESENCE, handle_event)


TRIGGERS: dict[str, type[Trigger]] = {
    "visit_started": VisitStartedTrigger,
    "visit_ended": VisitEndedTrigger,
    "visit_retracted": VisitRetractedTrigger,
    "planned_visit_overdue": PlannedVisitOverdueTrigger,
    "planned_visit_outcome": PlannedVisitOutcomeTrigger,
    **{event_type.value: PresenceTrigger for event_type in PresenceEventType},
}


async def async_get_triggers(_hass: HomeAssistant) -> dict[str, type[Trigger]]:
    return TRIGGERS
