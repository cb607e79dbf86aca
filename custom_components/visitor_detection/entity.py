"""The base class of the integration's entities."""

from typing import override

from homeassistant.core import callback
from homeassistant.helpers.device_registry import DeviceEntryType, DeviceInfo
from homeassistant.helpers.entity import EntityDescription
from homeassistant.helpers.update_coordinator import CoordinatorEntity

from .const import DOMAIN
from .coordinator import VisitorCoordinator


class VisitorEntity(CoordinatorEntity[VisitorCoordinator]):
    """An entity that belongs to the dwelling's device."""

    _attr_has_entity_name = True
    _last_state_inputs: object = None

    def __init__(self, coordinator: VisitorCoordinator, description: EntityDescription) -> None:
        super().__init__(coordinator)
        entry = coordinator.config_entry
        self.entity_description = description
        self._attr_translation_key = description.key
        self._attr_unique_id = f"{entry.entry_id}_{description.key}"
        self._attr_device_info = DeviceInfo(
            identifiers={(DOMAIN, entry.entry_id)},
            name=entry.title,
            entry_type=DeviceEntryType.SERVICE,
        )

    @property
    def _state_inputs(self) -> tuple[object, ...]:
        """The values that determine the entity's state and attributes."""
        return (self.coordinator.data,)

    @callback
    @override
    def _handle_coordinator_update(self) -> None:
        """Write the state only if its inputs changed, since even an identical write is slow."""
        if (state_inputs := self.available and self._state_inputs) != self._last_state_inputs:
            self._last_state_inputs = state_inputs
            self.async_write_ha_state()
