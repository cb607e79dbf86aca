"""Measures the care report for a year with four planned visits a day, each entered manually."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from importlib import import_module
import time
from typing import Any

from homeassistant.auth.models import User
from homeassistant.helpers.http import KEY_AUTHENTICATED, KEY_HASS

from tools.instance.api import DOMAIN, format_utc
from visitor_detection.engine.units import DAY, HOUR, MINUTE

from . import homes
from .harness import BenchmarkHarness, create_harness
from .timing import Result, measure_timing
from .year import ROUNDS, FakeRequest

DAYS = 365


def _import_installed(module: str) -> Any:
    """Import `module` from the installed copy, whose classes the running engine uses."""
    return import_module(f"custom_components.{DOMAIN}.{module}")


def _add_planned_visits(starts: list[float], engine: Any) -> None:
    now = time.time()
    terms = _import_installed("engine.planned_visits.models").Tolerances()
    with engine.open_editor(
        _import_installed("engine.visits.corrections").AuditInfo(now)
    ) as editor:
        for start in starts:
            editor.add(start + MINUTE, start + 28 * MINUTE)
    plans = [
        terms.create_planned_visit("rota", start, start + 30 * MINUTE, "Carer") for start in starts
    ]
    engine.set_calendars(["rota"], now)
    engine.sync_calendar(
        "rota",
        _import_installed("engine.planned_visits.calendar_sync").CalendarSnapshot(0, now, plans),
        now,
    )


def _create_jobs(harness: BenchmarkHarness) -> dict[str, Callable[[], Awaitable[object]]]:
    period = {"start": format_utc(harness.start), "end": format_utc(time.time())}
    owner = User(name="Owner", perm_lookup=None, is_owner=True, is_active=True)  # type: ignore[arg-type]
    request = FakeRequest(hass_user=owner)
    request[KEY_AUTHENTICATED] = True
    request.app = {KEY_HASS: harness.hass}
    request.query = period
    view = _import_installed("api.report").ReportView()
    device_id = harness.entities["status"].device_id

    async def get_report() -> None:
        report = await harness.call_action("get_report", True, **period)
        if report["totals"]["seen"] != 4 * DAYS:
            raise RuntimeError(f"Expected {4 * DAYS} seen visits, but got {report['totals']}")

    return {
        "`get_report`": get_report,
        "The report's page": partial(view.get, request, device_id, "html"),
        "The report's CSV": partial(view.get, request, device_id, "csv"),
    }


async def measure_report() -> AsyncIterator[Result]:
    async with create_harness(homes.simulate_home(1, sensor_count=6)) as harness:
        await harness.fast_forward(harness.start + MINUTE)
        await harness.add_entry()
        await harness.fast_forward(harness.start + 2 * HOUR)
        harness.clock.move(harness.start + (DAYS + 1) * DAY, tick=True)
        await harness.wait_until_idle()
        starts = [harness.start + (index + 1) * 6 * HOUR for index in range(4 * DAYS)]
        await harness.entry.runtime_data.manager.async_change(partial(_add_planned_visits, starts))
        for name, job in _create_jobs(harness).items():
            timings = []
            for _ in range(ROUNDS):
                # Advancing the clock invalidates the cached matching of planned visits.
                await harness.fast_forward(time.time() + 2 * MINUTE)
                async with measure_timing() as timing:
                    await job()
                timings.append(timing)
            elapsed = min(timing.elapsed for timing in timings)
            max_block = min(timing.max_block for timing in timings)
            yield Result(f"{name}, a year of calls: time", elapsed, " s", 1)
            yield Result(f"{name}, a year of calls: longest hold", max_block * 1e3, " ms", 10)
