"""The sensor quality grade, in its entity and in the card's overview."""

import pytest

from tests.integration.test_sensor_faults import run_recording, simulate_resident_alone


@pytest.mark.slow
async def test_grade_is_in_sensor_and_in_overview_with_permission(
    harness, send_command, restrict_user
):
    await run_recording(harness, simulate_resident_alone(days=8.1, door=False))
    attributes = harness.get_attributes("sensor_quality")
    assert (harness.get_state("sensor_quality"), attributes["advice"]) == ("fair", "door")
    expected = {"grade": "fair", "roc_auc_percent": attributes["separation"], "advice": "door"}
    assert (await send_command("overview"))["quality"] == expected
    restrict_user(harness.get_entity_id("visits"))
    assert (await send_command("overview"))["quality"] is None
