"""Fixtures for the integration tests."""

from contextlib import contextmanager
from datetime import timedelta
import errno
import logging
import time

from homeassistant.helpers.storage import Store
import pytest

from .calendar_harness import CalendarHarness


@pytest.fixture(autouse=True)
def silence_sql_logging(caplog):
    caplog.set_level(logging.WARNING, "sqlalchemy.engine")
    caplog.set_level(logging.INFO)


@pytest.fixture
def full_disk(hass_storage):
    """Return a context manager in which the integration's storage writes fail with ENOSPC."""

    @contextmanager
    def fail_writes():
        write = Store._async_write_data
        original_write = write.side_effect

        async def raise_disk_full(store, data):
            if store.key.startswith("visitor_detection"):
                raise OSError(errno.ENOSPC, "No space left on device")
            await original_write(store, data)

        write.side_effect = raise_disk_full
        try:
            yield
        finally:
            write.side_effect = original_write

    return fail_writes


@pytest.fixture
def unconfigured_harness(harness, fake_detector):
    return CalendarHarness(harness, fake_detector)


@pytest.fixture
async def calendar_harness(unconfigured_harness):
    await unconfigured_harness.set_up()
    return unconfigured_harness


@pytest.fixture
def shift_wall_clock(harness, monkeypatch):
    """Return a function that shifts the wall clock but not the monotonic clock of timers."""
    frozen_monotonic = time.monotonic
    offset = 0.0

    def set_clock(**duration):
        nonlocal offset
        seconds = timedelta(**duration).total_seconds()
        harness.set_time(harness.now + seconds)
        offset += seconds
        monkeypatch.setattr(time, "monotonic", lambda: frozen_monotonic() - offset)
        monkeypatch.setattr(harness.hass.loop, "time", time.monotonic)

    return set_clock
