"""Measures the cost of live detection, relative to core's bayesian sensor on the same changes."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from operator import itemgetter
import time
from typing import Any
from unittest.mock import patch

from homeassistant.components.recorder.statistics import async_list_statistic_ids
from homeassistant.const import EVENT_STATE_CHANGED, MATCH_ALL
from homeassistant.core import Event, callback
from homeassistant.helpers import storage
from homeassistant.setup import async_prepare_setup_platform
from homeassistant.util.file import write_utf8_file_atomic

from cli.home import Home
from tools.instance.api import DOMAIN
from tools.instance.launcher import STATES
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.units import DAY, HOUR, MINUTE

from . import homes
from .calendars import add_care_calendar
from .harness import BenchmarkHarness, create_harness
from .timing import Result, measure_timing

LEARNING_DAYS = 14
MEASURED_DAYS = 3
_OWN_SUFFIX = ""
_PEER_SUFFIX = "_peer"
_BASELINE_SUFFIX = "_unwatched"
"""Each change is applied to three copies of its sensor, whose entity ids have these suffixes."""


async def _set_up_and_train(harness: BenchmarkHarness) -> None:
    await harness.fast_forward(harness.start + MINUTE)
    await harness.add_entry()
    if harness.home.plans:
        await add_care_calendar(harness)
    await harness.fast_forward(harness.start + LEARNING_DAYS * DAY)
    harness.check_watching()


async def _add_bayesian_sensor(harness: BenchmarkHarness) -> None:
    observation = {"platform": "state", "to_state": "on"}
    probabilities = {"prob_given_true": 0.6, "prob_given_false": 0.3}
    observations = [
        {"entity_id": key + _PEER_SUFFIX, **observation, **probabilities}
        for key in harness.home.layout.sources
    ]
    config = {"platform": "bayesian", "name": "peer", "prior": 0.1, "observations": observations}
    platform: Any = await async_prepare_setup_platform(
        harness.hass, {}, "binary_sensor", "bayesian"
    )
    await harness.hass.data["binary_sensor"].async_setup_platform(
        "bayesian", platform.PLATFORM_SCHEMA(config)
    )
    if harness.hass.states.get("binary_sensor.peer") is None:
        raise RuntimeError("binary_sensor.peer has no state: the bayesian sensor did not start")


async def _play_and_time(
    harness: BenchmarkHarness, seconds: float, *other_suffixes: str
) -> Counter[str]:
    """Play `seconds` of changes, and return CPU nanoseconds by suffix and for `timers`.

    The key `changes` holds the number of changes.
    """
    cpu_times: Counter[str] = Counter()
    suffixes = [_OWN_SUFFIX, *other_suffixes]
    end = time.time() + seconds
    while (now := time.time()) < end:
        tick = (now - LOOKAHEAD) // MINUTE * MINUTE + MINUTE + LOOKAHEAD + 0.01
        for timestamp, entity_id, state in harness.take_changes(tick):
            suffixes.append(suffixes.pop(0))  # Rotate, as the first copy has cold caches.
            for suffix in suffixes:
                start = time.thread_time_ns()
                harness.hass.states.async_set(
                    entity_id + suffix, STATES[state], timestamp=timestamp
                )
                await asyncio.sleep(0)
                cpu_times[suffix] += time.thread_time_ns() - start
            cpu_times["changes"] += 1
        # No timer is due in the first two steps. The second measures a step's overhead.
        for sign, step_time in ((0, tick - 2), (-1, tick - 1), (1, tick)):
            start = time.process_time_ns()
            harness.clock.move(step_time, tick=True)
            await harness.wait_until_idle()
            cpu_times["timers"] += sign * (time.process_time_ns() - start)
    return cpu_times


async def _time_statistics(home: Home) -> float:
    # Statistics are written only while the calendar entity is recorded.
    async with create_harness(
        home, with_recorder=True, include={"domains": ["calendar"]}
    ) as harness:
        await _set_up_and_train(harness)
        statistics = harness.entry.runtime_data.manager.statistics
        update_statistics = statistics.async_schedule_update
        cpu_time = 0
        with patch.object(statistics, "async_schedule_update"):
            for _ in range(MEASURED_DAYS * DAY // HOUR):
                await harness.fast_forward(time.time() + HOUR)
                await harness.wait_for_recorder()
                start = time.process_time_ns()
                update_statistics(time.time(), corrected=False)
                await harness.wait_for_recorder()
                cpu_time += time.process_time_ns() - start
        if not await async_list_statistic_ids(harness.hass, statistic_type="sum"):
            raise RuntimeError("No statistics were written")
        return cpu_time / MEASURED_DAYS


def _measure_statistics_time(home: Home) -> float:
    """Return the CPU nanoseconds per day for long-term statistics, including the recorder's."""
    return asyncio.run(_time_statistics(home))


async def _compare_with_bayesian(
    name: str, home: Home, seconds: float, has_targets: bool
) -> AsyncIterator[Result]:
    """Yield the CPU time, queueing time and loop blocking for periods of `seconds`."""
    # In this process, a recorder would add its own timers and slow the bayesian sensor down.
    with ProcessPoolExecutor(1) as executor:
        statistics_time = executor.submit(_measure_statistics_time, home).result()
    async with create_harness(home) as harness:
        await _set_up_and_train(harness)
        await _add_bayesian_sensor(harness)
        periods = [
            await _play_and_time(harness, seconds, _PEER_SUFFIX, _BASELINE_SUFFIX)
            for _ in range(MEASURED_DAYS)
        ]
        cpu_times = sum(periods, Counter())
        days = len(periods) * seconds / DAY
        own_time, peer_time = (
            cpu_times[suffix] - cpu_times[_BASELINE_SUFFIX]
            for suffix in (_OWN_SUFFIX, _PEER_SUFFIX)
        )
        total = own_time + cpu_times["timers"] + statistics_time * days
        daily = " against ".join(f"{time / 1e9 / days:.2f} s" for time in (total, peer_time))
        detail = f"{daily}; statistics are {statistics_time / 1e9:.3f} s of it"
        label = f"{name}: all CPU time for a day, against `bayesian`"
        yield Result(label, total / peer_time, "x", 1 if has_targets else None, None, detail)
        per_change = [
            f"{time / cpu_times['changes'] / 1e3:.1f} µs" for time in (own_time, peer_time)
        ]
        label = f"{name}: time to queue a change, against `bayesian`"
        yield Result(
            label,
            own_time / peer_time,
            "x",
            0.5 if has_targets else None,
            None,
            " against ".join(per_change),
        )
        max_blocks = []
        for _ in range(MEASURED_DAYS):
            async with measure_timing() as timing:
                await _play_and_time(harness, seconds)
            max_blocks.append(timing.max_block)
        yield Result(
            f"{name}: longest hold of the loop, saving included", min(max_blocks) * 1e3, " ms", 10
        )


def measure_day() -> AsyncIterator[Result]:
    return _compare_with_bayesian("Busiest home", homes.load_busiest_home(), DAY, has_targets=True)


def measure_many_sensors() -> AsyncIterator[Result]:
    home = homes.simulate_home(LEARNING_DAYS + 2 * MEASURED_DAYS + 1, sensor_count=100)
    return _compare_with_bayesian("100 sensors", home, DAY, has_targets=False)


def measure_planned_visits() -> AsyncIterator[Result]:
    home = homes.simulate_care_home(LEARNING_DAYS + 2 * MEASURED_DAYS + 1)
    return _compare_with_bayesian("Four planned calls a day", home, DAY, has_targets=False)


def measure_flapping() -> AsyncIterator[Result]:
    home = homes.load_busiest_home()
    start = home.changes[0][0] + LEARNING_DAYS * DAY
    sensor = home.layout.sensors[0]
    flaps = [(start + n / 10, sensor, n % 2 == 0) for n in range(2 * MEASURED_DAYS * HOUR * 10)]
    home = replace(home, changes=sorted(home.changes + flaps, key=itemgetter(0)))
    return _compare_with_bayesian(
        "One sensor flapping 10 times a second", home, HOUR, has_targets=False
    )


async def measure_writes() -> AsyncIterator[Result]:
    async with create_harness(homes.load_busiest_home()) as harness:
        await _set_up_and_train(harness)
        own_entity_ids = {entity.entity_id for entity in harness.entities.values()}
        days: list[Counter[str]] = []

        @callback
        def count_row(event: Event) -> None:
            changed = (
                event.event_type == EVENT_STATE_CHANGED
                and event.data["entity_id"] in own_entity_ids
            )
            days[-1]["rows"] += changed or event.event_type == f"{DOMAIN}_event"

        def count_write(path: str, data: bytes, *args: Any, **kwargs: Any) -> None:
            if DOMAIN in path:
                days[-1].update(writes=1, bytes=len(data))
            write_utf8_file_atomic(path, data, *args, **kwargs)

        harness.hass.bus.async_listen(MATCH_ALL, count_row)
        with patch.object(storage, "write_utf8_file_atomic", count_write):
            for _ in range(7):
                days.append(Counter())
                await _play_and_time(harness, DAY)
        worst = {name: max(day[name] for day in days) for name in ("rows", "writes", "bytes")}
        if not all(worst.values()):
            raise RuntimeError(f"A counter stayed at zero: {worst}")
        detail = "the worst of 7 days"
        yield Result("Recorder rows a day", worst["rows"], "", 300, None, detail)
        yield Result("Storage writes a day", worst["writes"], "", 100, None, detail)
        yield Result("Storage written a day", worst["bytes"] / 1e6, " MB", 5, None, detail)


async def measure_learning() -> AsyncIterator[Result]:
    async with create_harness(homes.load_busiest_home(), with_recorder=True) as harness:
        await harness.fast_forward(harness.start + 10 * DAY)
        setup_times = []
        backfill_timings = []
        for _ in range(4):
            async with measure_timing() as setup_timing:
                await harness.add_entry()
            async with measure_timing() as backfill_timing:
                await harness.wait_until_idle()
            harness.check_watching()
            await harness.hass.config_entries.async_remove(harness.entry.entry_id)
            setup_times.append(setup_timing.elapsed)
            backfill_timings.append(backfill_timing)
        detail = f"{setup_times[0] * 1e3:.0f} ms the first time, with imports"
        yield Result("Set-up of a new entry", min(setup_times) * 1e3, " ms", 100, None, detail)
        yield Result(
            "Learning 10 days from the recorder",
            min(timing.elapsed for timing in backfill_timings),
            " s",
            5,
        )
        yield Result(
            "Learning: longest hold of the loop",
            min(timing.max_block for timing in backfill_timings) * 1e3,
            " ms",
            10,
        )
