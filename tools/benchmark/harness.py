"""Runs Home Assistant's core in this process, with real storage and a controllable clock."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
import gc
from itertools import batched
import logging
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
import time
from typing import Any
from unittest.mock import Mock

from homeassistant import auth, bootstrap, config_entries, loader
from homeassistant.components.recorder.tasks import SynchronizeTask
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import recorder
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.setup import async_setup_component

from cli.home import Home
from tools.instance import install_integration
from tools.instance.api import DOMAIN
from tools.instance.launcher import STATES, Clock
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.units import HOUR

from .timing import raise_on_logged_error


class BenchmarkHarness:
    """Plays a home's state changes through Home Assistant."""

    entry: config_entries.ConfigEntry

    def __init__(self, hass: HomeAssistant, clock: Clock, home: Home) -> None:
        self.hass = hass
        self.clock = clock
        self.home = home
        self.start = time.time()
        self._next_index = 0

    @property
    def entities(self) -> dict[str | None, er.RegistryEntry]:
        registered = er.async_entries_for_config_entry(er.async_get(self.hass), self.entry.entry_id)
        return {entity.translation_key: entity for entity in registered}

    @property
    def stored_bytes(self) -> dict[str, int]:
        files = Path(self.hass.config.path(".storage")).glob(f"{DOMAIN}.*")
        return {file.suffix[1:]: file.stat().st_size for file in files}

    def take_changes(self, until: float) -> list[Change]:
        """Return the unplayed changes up to `until`, and mark them as played."""
        start_index = self._next_index
        changes = self.home.changes
        self._next_index = bisect_right(changes, until, key=itemgetter(0))
        return changes[start_index : self._next_index]

    async def add_entry(self) -> None:
        """Create a config entry, and return once it is loaded."""
        layout = self.home.layout
        rooms = [{"name": room.name, "sensors": list(room.sensors)} for room in layout.rooms]
        form = {"name": "Home", "rooms": rooms, "doors": list(layout.doors)}
        loaded: asyncio.Future[config_entries.ConfigEntry] = asyncio.Future()

        @callback
        def on_entry_changed(_: object, entry: config_entries.ConfigEntry) -> None:
            if entry.state is config_entries.ConfigEntryState.LOADED and not loaded.done():
                loaded.set_result(entry)

        # The flow only finishes after the backfill, so wait for the entry's state instead.
        signal = config_entries.SIGNAL_CONFIG_ENTRY_CHANGED
        disconnect = async_dispatcher_connect(self.hass, signal, on_entry_changed)
        flow = self.hass.async_create_task(
            self.hass.config_entries.flow.async_init(
                DOMAIN, context={"source": config_entries.SOURCE_USER}, data=form
            )
        )
        awaitables: list[asyncio.Future[Any]] = [loaded, flow]
        await asyncio.wait(awaitables, return_when=asyncio.FIRST_COMPLETED)
        disconnect()
        self.entry = loaded.result()

    async def wait_until_idle(self) -> None:
        await asyncio.sleep(0)
        await self.hass.async_block_till_done(wait_background_tasks=True)

    async def wait_for_recorder(self) -> None:
        """Wait for all recorder tasks. Its `async_block_till_done` ignores one that has started."""
        await self.wait_until_idle()
        done = self.hass.loop.create_future()
        recorder.get_instance(self.hass).queue_task(SynchronizeTask(done))
        await done

    def check_watching(self) -> None:
        """Raise unless the status is `watching`, as an untrained detector does less work."""
        state = self.hass.states.get(self.entities["status"].entity_id)
        if state is None or state.state != "watching":
            raise RuntimeError(f"Expected the status watching, but the state is {state}")

    async def fast_forward(self, until: float) -> None:
        """Play the changes up to `until`, firing timers only once an hour."""
        while (now := time.time()) < until - 1:
            end = min(until, now + HOUR)
            for batch in batched(self.take_changes(end), 100, strict=False):
                for timestamp, entity_id, state in batch:
                    self.hass.states.async_set(entity_id, STATES[state], timestamp=timestamp)
                if "recorder" in self.hass.config.components:
                    await recorder.get_instance(self.hass).async_block_till_done()
                await asyncio.sleep(0)
            self.clock.move(end, tick=True)
            await self.wait_until_idle()

    async def call_action(self, action: str, return_response: bool = False, **data: object) -> Any:
        data["device_id"] = self.entities["status"].device_id
        return await self.hass.services.async_call(
            DOMAIN, action, data, blocking=True, return_response=return_response
        )


@asynccontextmanager
async def create_harness(
    home: Home, with_recorder: bool = False, **recorder_options: object
) -> AsyncIterator[BenchmarkHarness]:
    """Start Home Assistant for `home`. It patches the clock, so call it once per process."""
    logging.getLogger("homeassistant.loader").setLevel(logging.ERROR)
    clock = Clock(home.changes[0][0])
    with raise_on_logged_error(), TemporaryDirectory() as directory:
        install_integration(Path(directory))
        hass = HomeAssistant(directory)
        hass.config.skip_pip = True
        loader.async_setup(hass)
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        await bootstrap.async_load_base_functionality(hass)
        await hass.config.async_set_time_zone(str(home.layout.time_zone))
        hass.auth = await auth.auth_manager_from_config(hass, [], [])
        hass.http = Mock()  # No socket is opened.
        hass.config.components.add("http")
        if with_recorder:
            recorder.async_initialize_recorder(hass)
            options = {"auto_purge": False, **recorder_options}
            await async_setup_component(hass, "recorder", {"recorder": options})
        # Any real installation has these loaded already.
        for domain in ("binary_sensor", "calendar", "event", "sensor", "switch"):
            await async_setup_component(hass, domain, {})
        await hass.async_start()
        # Exclude Home Assistant's objects and the recording from garbage collection times.
        gc.collect()
        gc.freeze()
        try:
            yield BenchmarkHarness(hass, clock, home)
        finally:
            await hass.async_stop()
