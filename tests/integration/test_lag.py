"""Time that the engine has not processed is missing data."""

import pytest

from custom_components.visitor_detection.engine.units import HOUR

from .harness import format_local_time


@pytest.mark.slow
async def test_unprocessed_time_is_gap(home):
    await home.advance_by(minutes=10)
    start = home.now
    assert (await home.call_action("get_visits", start=start - 60))["gaps"] == []
    home.entry.runtime_data.manager.catching_up = True
    home.set_time(start + 5 * HOUR)
    log = await home.call_action("get_visits", start=start)
    assert (log["visits"], log["gaps"]) == (
        [],
        [{"start": format_local_time(start), "end": format_local_time(home.now)}],
    )
