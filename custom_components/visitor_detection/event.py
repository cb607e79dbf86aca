"""Event entities for the starts and ends of visits and the outcomes of planned visits."""

from typing import Any, override

from homeassistant.components.event import EventEntity, EventEntityDescription
from homeassistant.core import HomeAssistant, State, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import VisitorConfigEntry
from .engine.events import PlannedVisitEventType, VisitEventType
from .engine.planned_visits.models import Outcome
from .entity import VisitorEntity
from .runtime.notifications import SIGNAL_EVENT
from .runtime.serializers import overlaps_excluded_interval

PARALLEL_UPDATES = 0

DESCRIPTIONS = (
    EventEntityDescription(
        key="visit", event_types=[event_type.value for event_type in VisitEventType]
    ),
    EventEntityDescription(
        key="planned_visit",
        event_types=[
            event_type.value
            for event_type in (*Outcome, *PlannedVisitEventType)
            if event_type is not Outcome.PENDING
        ],
    ),
)


async def async_setup_entry(
    _hass: HomeAssistant,
    entry: VisitorConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    async_add_entities(VisitEvent(entry.runtime_data, description) for description in DESCRIPTIONS)


class VisitEvent(VisitorEntity, EventEntity):
    """Triggers the events that are dispatched to its unique id."""

    # It can lie days before the event, where erasing its time from the recorder would miss it.
    _unrecorded_attributes = frozenset({"last_opening"})

    @property
    @override
    def available(self) -> bool:
        """Always True: a return from `unavailable` would look like a repeat of the last event."""
        return True

    @property
    @override
    def _state_inputs(self) -> tuple[object, ...]:
        return ()

    @override
    async def async_added_to_hass(self) -> None:
        await super().async_added_to_hass()
        signal = SIGNAL_EVENT.format(self.unique_id)
        self.async_on_remove(async_dispatcher_connect(self.hass, signal, self._async_handle_event))

    @override
    async def async_get_last_state(self) -> State | None:
        """Return the state to restore, or None after a reload or if its time range was erased.

        During a reload the state is `unavailable`, so the logbook and state triggers would treat
        the restored state as a new event.
        """
        state = await super().async_get_last_state()
        if state is None or self.hass.states.get(self.entity_id):
            return None
        is_erased = await self.coordinator.manager.async_read(
            overlaps_excluded_interval, state.attributes
        )
        return None if is_erased else state

    @callback
    def _async_handle_event(self, event_type: str, data: dict[str, Any]) -> None:
        self._trigger_event(event_type, data)
        self.async_write_ha_state()
