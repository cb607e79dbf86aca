"""Fixtures for all tests that run Home Assistant in process."""

import pytest
from pytest_homeassistant_custom_component.syrupy import HomeAssistantSnapshotExtension

from tests.integration.fake_detector import FakeDetector
from tests.integration.harness import START, IntegrationHarness


@pytest.fixture
def snapshot(snapshot):
    return snapshot.use_extension(HomeAssistantSnapshotExtension)


@pytest.fixture
def frozen_at_start(freezer):
    """Freeze the clock at `START`."""
    freezer.move_to(START)


@pytest.fixture
def recorder(frozen_at_start, recorder_mock):
    """Set up a recorder. List this fixture before `hass` and the harness."""
    return recorder_mock


@pytest.fixture
async def harness(frozen_at_start, hass, freezer, enable_custom_integrations):
    """Return a harness with three rooms and a door, all off, and no config entry."""
    await hass.config.async_set_time_zone("Europe/Berlin")
    hass.loop.set_debug(False)  # Debug mode reports each clock step as a slow callback.
    harness = IntegrationHarness(hass, freezer)
    yield harness
    await harness.close()


@pytest.fixture
def fake_detector(monkeypatch):
    """Replace the detector with a fake whose output the test sets, and update it every minute."""
    fake_detector = FakeDetector()
    for name in ("IDLE_INTERVAL", "IDLE_INTERVAL_WITHOUT_DOOR", "ACTIVE_INTERVAL"):
        monkeypatch.setattr(f"custom_components.visitor_detection.runtime.scheduler.{name}", 60)
    monkeypatch.setattr(
        "custom_components.visitor_detection.engine.pipeline.create_detector",
        lambda *_: fake_detector,
    )
    return fake_detector


@pytest.fixture
async def home(harness, fake_detector):
    """Return a harness whose entry is loaded with the fake detector and is monitoring."""
    await harness.set_up()
    await harness.advance_by(minutes=2)
    return harness
