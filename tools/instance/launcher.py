"""Runs Home Assistant with a controllable clock and simulated sensors.

This script runs in the instance's environment and cannot import the project. It reads one JSON
command per line from standard input and writes one response per line to standard output. It stops
Home Assistant at the end of the input, so that no instance outlives its parent process.
"""

import asyncio
from datetime import timedelta
from itertools import batched
import json
from pathlib import Path
import signal
import sys
import time
from typing import Any
from unittest.mock import AsyncMock, Mock, patch

from homeassistant import __main__ as home_assistant
from homeassistant import bootstrap
from homeassistant.auth.const import GROUP_ID_ADMIN, GROUP_ID_READ_ONLY, GROUP_ID_USER
from homeassistant.auth.models import TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN
from homeassistant.auth.providers.homeassistant import async_get_provider
from homeassistant.core import Context, Event, HomeAssistant, ServiceCall, callback
from homeassistant.helpers import area_registry as ar
from homeassistant.helpers import device_registry as dr
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.entity import entity_sources
from homeassistant.helpers.json import json_dumps
from homeassistant.helpers.recorder import get_instance
from homeassistant.helpers.start import async_at_started
from homeassistant.util import slugify
import time_machine

DOMAIN = "visitor_detection"
Change = tuple[float, str, bool | None]
STATES: dict[object, str] = {True: "on", False: "off", None: "unavailable"}
EXCLUDED_INTEGRATIONS = {"ai_task", "assist_satellite", "camera", "conversation", "stt", "tts"}
GROUPS = {"admin": GROUP_ID_ADMIN, "user": GROUP_ID_USER, "read_only": GROUP_ID_READ_ONLY}


class Clock:
    """Advances the wall clock and the monotonic clock together."""

    def __init__(self, now: float) -> None:
        self._traveller = time_machine.travel(now).start()
        self._skipped = 0.0
        self._real_monotonic = time.monotonic
        time.monotonic = self.monotonic

    def monotonic(self) -> float:
        return self._real_monotonic() + self._skipped

    def move(self, target_time: float, tick: bool) -> None:
        """Jump forward to `target_time`, never back. The wall clock then runs only if `tick`."""
        now = time.time()
        self._skipped += max(target_time - now, 0)
        self._traveller.move_to(max(target_time, now), tick=tick)


class Commands:
    """The commands that the parent process can send."""

    def __init__(self, hass: HomeAssistant, clock: Clock) -> None:
        self.hass = hass
        self.clock = clock
        self._notifications: list[dict[str, Any]] = []

    async def get_time(self) -> float:
        return time.time()

    async def set_constant(self, target: str, value: object) -> None:
        """Replace the attribute at the dotted path `target`, which must exist, for this run."""
        await self.hass.async_add_executor_job(patch(target, value).start)

    async def add_user(self, username: str, password: str, group: str) -> str:
        auth = self.hass.auth
        provider = async_get_provider(self.hass)
        user = await auth.async_create_user(username.title(), group_ids=[GROUPS[group]])
        await provider.async_add_auth(username, password)
        credentials = await provider.async_get_or_create_credentials({"username": username})
        await auth.async_link_user(user, credentials)
        token = await auth.async_create_refresh_token(
            user,
            client_name="Instance",
            token_type=TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
            access_token_expiration=timedelta(days=3650),
        )
        return auth.async_create_access_token(token)

    async def add_phone(self, name: str) -> str:
        """Register a device and notify action like those of `mobile_app`, which would open mDNS."""

        @callback
        def record_notification(call: ServiceCall) -> None:
            self._notifications.append({"time": time.time(), "phone": name, **call.data})

        self.hass.services.async_register(
            "notify", slugify(f"mobile_app_{name}"), record_notification
        )
        owner = self.hass.config_entries.async_entries(include_disabled=False)[0]
        device = dr.async_get(self.hass).async_get_or_create(
            config_entry_id=owner.entry_id, identifiers={("mobile_app", name)}, name=name
        )
        # The editors offer a device as a phone if one of its entities comes from `mobile_app`.
        entity = er.async_get(self.hass).async_get_or_create(
            "sensor", "mobile_app", name, device_id=device.id
        )
        entity_sources(self.hass)[entity.entity_id] = {"domain": "mobile_app"}
        return device.id

    async def get_notifications(self) -> list[dict[str, Any]]:
        return self._notifications

    async def press_action(self, action: str, token: str) -> None:
        refresh_token = self.hass.auth.async_validate_access_token(token)
        context = Context(user_id=refresh_token.user.id if refresh_token else None)
        self.hass.bus.async_fire(
            "mobile_app_notification_action", {"action": action}, context=context
        )
        await self.hass.async_block_till_done()

    async def add_sensors(self, area: str, entity_ids: list[str], device_class: str) -> None:
        area_id = ar.async_get(self.hass).async_get_or_create(area).id
        registry = er.async_get(self.hass)
        for entity_id in entity_ids:
            domain, object_id = entity_id.split(".")
            registry.async_get_or_create(
                domain,
                "simulated",
                object_id,
                suggested_object_id=object_id,
                original_device_class=device_class,
                original_name=object_id.replace("_", " ").capitalize(),
            )
            registry.async_update_entity(entity_id, area_id=area_id)

    async def record_history(self, changes: list[Change], until: float) -> None:
        """Write backdated `changes` to the recorder, which is much faster than playing them."""
        # The duration of a recorder commit is quadratic in its size.
        for batch in batched(changes, 100, strict=False):
            for timestamp, entity_id, state in batch:
                self.set_state(entity_id, state, timestamp)
            await get_instance(self.hass).async_block_till_done()
        self.clock.move(until, tick=True)

    async def play(self, changes: list[Change], until: float, step: float) -> None:
        """Apply `changes`. The clock is frozen between steps, so load affects no timestamp."""
        self.clock.move(0, tick=False)
        await self._wait_until_idle()
        for timestamp, entity_id, state in changes:
            await self._advance_to(timestamp, step)
            self.set_state(entity_id, state)
        await self._advance_to(until, step)
        self.clock.move(until, tick=True)

    def set_state(self, entity_id: str, state: bool | None, timestamp: float | None = None) -> None:
        if entry := er.async_get(self.hass).async_get(entity_id):
            attributes = {
                "device_class": entry.original_device_class,
                "friendly_name": entry.original_name,
            }
            self.hass.states.async_set(entity_id, STATES[state], attributes, timestamp=timestamp)

    async def _advance_to(self, until: float, step: float) -> None:
        # The tolerance covers the clock's rounding to microseconds.
        while (now := time.time()) < until - 1e-3:
            self.clock.move(min(until, now + step), tick=False)
            await asyncio.sleep(0)
            await self._wait_until_idle()

    async def _wait_until_idle(self) -> None:
        """Wait for pending tasks, so that a clock jump neither times them out nor delays events."""
        await self.hass.async_block_till_done()
        # Home Assistant does not wait for background tasks, as some of its own never end.
        while integration_tasks := [
            task for task in asyncio.all_tasks() if DOMAIN in task.get_name()
        ]:
            await asyncio.wait(integration_tasks)
            await self.hass.async_block_till_done()

    async def serve(self) -> None:
        """Execute commands from standard input until it closes, then stop Home Assistant."""
        reader = asyncio.StreamReader(limit=2**28)
        await self.hass.loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), sys.stdin
        )
        try:
            async for line in reader:
                name, *arguments = json.loads(line)
                print(json.dumps(await getattr(self, name)(*arguments)), flush=True)
        finally:
            if not self.hass.is_stopping:
                signal.raise_signal(signal.SIGTERM)


def main() -> int:
    config_directory = Path(sys.argv[1])
    now = float(sys.argv[2])
    states = json.loads(sys.argv[3])
    clock = Clock(now)
    original_set_up = bootstrap.async_from_config_dict
    event_log = (config_directory / "events.jsonl").open("a", buffering=1)

    @callback
    def log_event(event: Event) -> None:
        event_log.write(json_dumps(event.data) + "\n")

    async def set_up_and_serve(config: dict[str, Any], hass: HomeAssistant) -> HomeAssistant | None:
        hass.loop.time = clock.monotonic  # type: ignore[method-assign]
        hass.bus.async_listen(f"{DOMAIN}_event", log_event)
        result = await original_set_up(config, hass)
        commands = Commands(hass, clock)
        for _, entity_id, state in states:
            commands.set_state(entity_id, state)

        @callback
        def serve(_: HomeAssistant) -> None:
            hass.async_create_background_task(commands.serve(), "commands")

        async_at_started(hass, serve)
        return result

    # Voice and cameras would need a compiler and system libraries, and double the time to boot.
    bootstrap.DEFAULT_INTEGRATIONS -= EXCLUDED_INTEGRATIONS
    sys.modules.update(pymicro_vad=Mock(), pyspeex_noise=Mock(), turbojpeg=Mock())
    sys.argv[1:] = ["--config", str(config_directory), "--skip-pip"]
    with (
        event_log,
        patch.object(bootstrap, "async_from_config_dict", set_up_and_serve),
        # During playback, the default timeout would expire in under a second of real time.
        patch("homeassistant.components.websocket_api.http.AUTH_MESSAGE_TIMEOUT", 3600),
        # No setting disables the logo download or the lookup of the outbound route.
        patch(
            "homeassistant.components.brands._BrandsBaseView._fetch_and_cache",
            AsyncMock(return_value=None),
        ),
        patch("homeassistant.components.network.util.async_get_source_ip", lambda _: "127.0.0.1"),
    ):
        return home_assistant.main()


if __name__ == "__main__":
    sys.exit(main())
