"""The coordinator that distributes the manager's snapshots to the entities."""

from typing import override

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.update_coordinator import DataUpdateCoordinator, UpdateFailed

from .const import DOMAIN, LOGGER
from .runtime.manager import Manager
from .runtime.snapshot import Snapshot

type VisitorConfigEntry = ConfigEntry[VisitorCoordinator]


class VisitorCoordinator(DataUpdateCoordinator[Snapshot]):
    """A push-only coordinator. Its entities are unavailable while the manager's updates fail."""

    config_entry: VisitorConfigEntry

    def __init__(self, hass: HomeAssistant, entry: VisitorConfigEntry) -> None:
        super().__init__(hass, LOGGER, config_entry=entry, name=DOMAIN)
        self.manager = Manager(hass, entry, self._async_publish)

    @property
    def snapshot(self) -> Snapshot | None:
        """The latest snapshot, or None while updates fail."""
        return self.data if self.last_update_success else None

    @override
    async def _async_update_data(self) -> Snapshot:
        if not self.last_update_success:
            raise UpdateFailed("The latest update of the engine failed")
        return self.data

    @callback
    def _async_publish(self, snapshot: Snapshot | None) -> None:
        """Notify the entities if `snapshot` has changed. None reports a failed update."""
        if snapshot is None:
            self.last_update_success = False
            self.async_update_listeners()
        elif snapshot != self.data or not self.last_update_success:
            self.async_set_updated_data(snapshot)
