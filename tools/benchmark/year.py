"""Measures storage, memory and response times after 14 days and after a year, with 20 sensors."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
import gc
from itertools import count
import json
import logging
import sys
import time
from types import FunctionType, ModuleType
from typing import Any
from unittest.mock import Mock

from homeassistant.auth.models import User
from homeassistant.components.calendar import CalendarEventView
from homeassistant.components.calendar.const import DATA_COMPONENT
from homeassistant.components.websocket_api.connection import ActiveConnection
from homeassistant.helpers.http import KEY_HASS

from tools.instance.api import DOMAIN, format_utc
from visitor_detection.engine.units import DAY, HOUR, MINUTE

from . import homes
from .harness import BenchmarkHarness, create_harness
from .timing import Result, measure_timing

SHORT_DAYS = 14
SETTLED_DAYS = 120
ROUNDS = 5

type Job = Callable[[], Awaitable[object]]


def _measure_memory(root: object) -> int:
    """Return the bytes reachable from `root`, excluding code and Home Assistant's objects."""
    visited_ids = {id(root)}
    stack = [root]
    total = 0
    while stack:
        item = stack.pop()
        total += sys.getsizeof(item)
        for referent in gc.get_referents(item):
            is_external = type(referent).__module__.startswith(
                ("homeassistant", "asyncio", "logging")
            )
            if not (
                is_external
                or id(referent) in visited_ids
                or isinstance(referent, type | ModuleType | FunctionType)
            ):
                visited_ids.add(id(referent))
                stack.append(referent)
    return total


def _create_jobs(harness: BenchmarkHarness) -> dict[str, Job]:
    hass = harness.hass
    now = time.time()
    owner = User(name="Owner", perm_lookup=Mock(), is_owner=True, is_active=True)
    responses: asyncio.Queue[Any] = asyncio.Queue()
    logger: Any = logging.getLogger(__name__)
    connection = ActiveConnection(logger, hass, responses.put_nowait, owner, None, None)
    counter = count(1)

    async def query_card(query: str) -> None:
        device_id = harness.entities["status"].device_id
        message = {"id": next(counter), "type": f"{DOMAIN}/{query}", "device_id": device_id}
        connection.async_handle(message)  # type: ignore[arg-type]
        response = await responses.get()
        if not (response if isinstance(response, dict) else json.loads(response))["success"]:
            raise RuntimeError(f"The query {query} failed: {response}")

    async def query_calendar(since: float) -> None:
        request = FakeRequest(hass_user=owner)
        request.app = {KEY_HASS: hass}
        request.query = {"start": format_utc(since), "end": format_utc(now)}
        view: Any = CalendarEventView(hass.data[DATA_COMPONENT])
        response = await view.get(request, harness.entities["visits"].entity_id)
        if not json.loads(response.body):
            raise RuntimeError("The calendar is empty")

    async def add_and_reject() -> None:
        start = harness.start - next(counter) * HOUR
        visit = await harness.call_action(
            "add_visit", True, start=format_utc(start), end=format_utc(start + MINUTE)
        )
        await harness.call_action("reject_visit", visit_id=visit["visit_id"])

    async def count_days() -> None:
        statistics = sys.modules[f"custom_components.{DOMAIN}.runtime.statistics"]
        await harness.entry.runtime_data.manager.async_read(
            statistics.compute_daily_totals, harness.start, now
        )

    async def reload() -> None:
        await hass.config_entries.async_reload(harness.entry.entry_id)

    first = datetime.fromtimestamp(harness.start, UTC)
    return {
        "Card, overview": lambda: query_card("overview"),
        "Card, a day": lambda: query_card("day"),
        "Calendar, six weeks": lambda: query_calendar(now - 42 * DAY),
        "Calendar, everything": lambda: query_calendar(harness.start),
        "Statistics, recounting everything": count_days,
        "`get_visits`, everything": lambda: harness.call_action("get_visits", True, start=first),
        "`add_visit` and `reject_visit`": add_and_reject,
        "`forget`": lambda: harness.call_action(
            "forget", start=format_utc(now - 2 * HOUR), end=format_utc(now - HOUR)
        ),
        "Reload: saving and set-up": reload,
    }


class FakeRequest(dict[str, Any]):
    """The attributes of an HTTP request that the views read."""

    app: dict[Any, Any]
    query: dict[str, str]


async def _time_jobs(harness: BenchmarkHarness) -> dict[str, tuple[float, float]]:
    """Return each job's minimum elapsed time and minimum loop blocking, in milliseconds."""
    results = {}
    for name, job in _create_jobs(harness).items():
        timings = []
        for _ in range(ROUNDS):
            async with measure_timing() as timing:
                await job()
            await harness.wait_until_idle()
            timings.append(timing)
        results[name] = (
            min(timing.elapsed for timing in timings) * 1e3,
            min(timing.max_block for timing in timings) * 1e3,
        )
    return results


async def measure_year() -> AsyncIterator[Result]:
    async with create_harness(homes.simulate_home(366, sensor_count=20)) as harness:
        await harness.fast_forward(harness.start + MINUTE)
        await harness.add_entry()
        await harness.fast_forward(harness.start + SHORT_DAYS * DAY)
        short_log_times = await _time_jobs(harness)
        await harness.fast_forward(harness.start + SETTLED_DAYS * DAY)
        settled_size = harness.stored_bytes["learning"]
        await harness.fast_forward(harness.start + 365 * DAY)
        harness.check_watching()

        log = await harness.call_action("get_visits", True, start=format_utc(harness.start))
        visits = log["visits"]
        memory = _measure_memory(harness.entry.runtime_data)
        stored = harness.stored_bytes
        yield Result("Memory after a year", memory / 1e6, " MB", 20, None, f"{len(visits)} visits")
        learning = f"learning: {stored['learning'] / 1e6:.2f} MB, and {settled_size / 1e6:.2f} MB"
        detail = f"{learning} on day {SETTLED_DAYS}"
        yield Result("Stored after a year", sum(stored.values()) / 1e6, " MB", 5, None, detail)
        for name, (elapsed, max_block) in (await _time_jobs(harness)).items():
            short_time = short_log_times[name][0]
            detail = f"takes {elapsed:.1f} ms, and {short_time:.1f} ms with {SHORT_DAYS} days"
            yield Result(
                f"{name}: longest hold with a year's log", max_block, " ms", 10, None, detail
            )
