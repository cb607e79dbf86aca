"""Activity leaves the model file after 35 days, even while no new data arrives."""

import pytest

from custom_components.visitor_detection.engine.units import DAY, HOUR

from .harness import build_options
from .test_sensor_faults import START_TIME, simulate_resident_alone
from .test_storage import MODEL

MAX_STRING_LENGTH = 60
"""Longer strings in the model file are encoded arrays."""


def iterate_leaves(data, path=""):
    """Yield the dotted path and the value of every scalar in nested lists and dictionaries."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from iterate_leaves(value, f"{path}.{key}")
    elif isinstance(data, list):
        for value in data:
            yield from iterate_leaves(value, path)
    else:
        yield path, data


def find_activity(model, end):
    """Return the paths in `model` that have an encoded array or a timestamp up to `end`."""
    return {
        path
        for path, value in iterate_leaves(model)
        if (isinstance(value, str) and len(value) > MAX_STRING_LENGTH)
        or (isinstance(value, int | float) and START_TIME <= value <= end)
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "method"),
    [
        *((cause, "auto") for cause in ("pause", "outage", "downtime")),
        *(("pause", method) for method in ("entropy", "svm", "mmpp")),
    ],
)
async def test_activity_expires_on_disk_without_new_data(harness, hass_storage, cause, method):
    recording = simulate_resident_alone(days=2.5)
    harness.set_time(recording.changes[0][0])
    await harness.set_up(**build_options(recording.layout), method=method)
    await harness.replay_changes(recording.changes, step=6 * HOUR)
    await harness.restart()
    end = harness.now
    stored_parts = {path.split(".")[1] for path in find_activity(hass_storage[MODEL]["data"], end)}
    assert stored_parts >= {"preprocessor", "hours", "timeline"}

    if cause == "pause":
        await harness.set_paused()
    elif cause == "outage":
        for entity_id in recording.layout.sources:
            harness.set_state(entity_id, "unavailable")
    if cause == "downtime":
        await harness.restart(days=37)
    else:
        await harness.advance_by(days=37, step=DAY)
    assert find_activity(hass_storage[MODEL]["data"], end) == set()
