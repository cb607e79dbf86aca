"""The Pause switch, which suspends detection for privacy."""

from typing import Any, override

from homeassistant.components.switch import SwitchEntity, SwitchEntityDescription
from homeassistant.const import EntityCategory, Platform
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import VisitorConfigEntry
from .entity import VisitorEntity

PARALLEL_UPDATES = 0

DESCRIPTION = SwitchEntityDescription(key="pause", entity_category=EntityCategory.CONFIG)
"""The category keeps it from being exposed to voice assistants, which a visitor could use."""


async def async_setup_entry(
    hass: HomeAssistant,
    entry: VisitorConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Set up the Pause switch."""
    _async_unexpose_switch(hass, entry)
    async_add_entities([PauseSwitch(entry.runtime_data, DESCRIPTION)])


@callback
def _async_unexpose_switch(hass: HomeAssistant, entry: VisitorConfigEntry) -> None:
    """Unexpose a switch that release 1.0 registered without a category, and so as exposed."""
    registry = er.async_get(hass)
    for entity in er.async_entries_for_config_entry(registry, entry.entry_id):
        if entity.domain == Platform.SWITCH and entity.entity_category is None:
            for assistant, options in entity.options.items():
                if options.get("should_expose"):
                    new_options = {**options, "should_expose": False}
                    registry.async_update_entity_options(entity.entity_id, assistant, new_options)


class PauseSwitch(VisitorEntity, SwitchEntity):
    """While it is on, no sensor data is processed or stored."""

    @property
    @override
    def available(self) -> bool:
        """Always True, so that a pause can be set while updates fail."""
        return True

    @property
    @override
    def is_on(self) -> bool:
        return self.coordinator.manager.engine.paused_since is not None

    @property
    @override
    def _state_inputs(self) -> tuple[object, ...]:
        return (self.is_on,)

    @override
    async def async_turn_on(self, **kwargs: Any) -> None:
        await self.coordinator.manager.async_set_paused(True)

    @override
    async def async_turn_off(self, **kwargs: Any) -> None:
        await self.coordinator.manager.async_set_paused(False)
