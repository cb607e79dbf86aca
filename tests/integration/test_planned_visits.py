"""Each planned visit gets one outcome, and an event whenever that changes."""

from homeassistant.core import Context
from homeassistant.exceptions import ServiceValidationError
import pytest

from .harness import DOOR, HALL, SENSORS, format_local_time, get_timestamp


async def test_kept_visit_publishes_seen(calendar_harness):
    await calendar_harness.detect_visit("09:05", "09:33")
    await calendar_harness.advance_to("09:50")
    (seen,) = calendar_harness.events
    assert (
        seen["message"] == "Carer (09:00): The sensors saw a visit of 28 min, from 09:05 to 09:33."
    )
    assert (seen["minutes"], seen["planned_minutes"], seen["minutes_late"]) == (28, 30, 5)
    assert (seen["duration"], seen["by_hand"], seen["end"]) == (
        1680,
        False,
        format_local_time(get_timestamp("09:33")),
    )
    assert calendar_harness.home.get_attributes("planned_visit")["event_type"] == "seen"
    started = calendar_harness.home.events[0]
    assert (started["planned"], started["call_id"]) == (True, seen["call_id"])
    assert calendar_harness.home.get_attributes("days_since_other_visit")["planned_visits"] == 1


async def test_missed_visit_publishes_overdue_and_not_seen(calendar_harness):
    await calendar_harness.advance_to("09:22")
    assert calendar_harness.events[0]["message"] == (
        "Carer (09:00): The sensors have seen nobody come yet. The door has not opened since 08:02."
    )
    await calendar_harness.advance_to("10:05")
    assert calendar_harness.event_types == ["overdue", "not_seen"]
    assert calendar_harness.events[1]["door_opened"] is False
    assert (
        "The door has not opened since 08:02. The sensors saw no visit."
        in calendar_harness.events[1]["message"]
    )
    assert await calendar_harness.home.get_visits() == []


async def test_arrival_after_overdue_publishes_arrived_and_late(calendar_harness):
    await calendar_harness.detect_visit("09:25", "09:55")
    await calendar_harness.advance_to("10:15")
    assert calendar_harness.event_types == ["overdue", "arrived", "late"]
    assert calendar_harness.events[-1]["message"].endswith("It began 25 min late.")


async def test_minimum_share_option_makes_visit_short(unconfigured_harness):
    await unconfigured_harness.set_up(minimum_share=80)
    await unconfigured_harness.detect_visit("09:00", "09:20")
    await unconfigured_harness.advance_to("09:40")
    assert unconfigured_harness.event_types == ["short"]


async def test_unavailable_door_gives_unsure(calendar_harness):
    calendar_harness.home.set_state(DOOR, "unavailable")
    await calendar_harness.advance_to("10:05")
    (unsure,) = calendar_harness.events
    assert (unsure["outcome"], unsure["reason"]) == ("unsure", "door_not_watched")
    assert unsure["door_opened"] is None


@pytest.mark.parametrize("cause", ["outage", "pause", "downtime"])
async def test_missing_data_is_never_not_seen(calendar_harness, cause):
    await calendar_harness.advance_to("08:55")
    if cause == "outage":
        for sensor in SENSORS:
            calendar_harness.home.set_state(sensor, "unavailable")
    elif cause == "pause":
        await calendar_harness.home.set_paused()
    else:
        await calendar_harness.home.restart(hours=2)
    await calendar_harness.home.advance_to(get_timestamp("11:00"), step=300)
    assert calendar_harness.event_types == ["no_data"]


async def test_restarts_never_repeat_outcome(calendar_harness):
    await calendar_harness.detect_visit("09:00", "09:25")
    for _ in range(6):
        await calendar_harness.home.advance_by(minutes=6)
        await calendar_harness.home.restart(seconds=1)
    assert calendar_harness.event_types == ["seen"]


async def test_added_visit_changes_outcome_by_hand(calendar_harness):
    await calendar_harness.advance_to("10:05")
    await calendar_harness.home.call_action(
        "add_visit", start=get_timestamp("09:00"), end=get_timestamp("09:30")
    )
    changed = calendar_harness.events[-1]
    assert calendar_harness.event_types == ["overdue", "not_seen", "changed"]
    assert changed["message"] == (
        "Carer (09:00): Entered by hand: a visit of 30 min, from 09:00 to 09:30. "
        "Reported before as “Not seen”."
    )
    keys = ("outcome", "first_outcome", "previous_outcome", "by_hand")
    assert [changed[key] for key in keys] == ["seen", "not_seen", "not_seen", True]
    assert calendar_harness.home.get_state("care_week") == "0.5"


async def test_differing_overrides_are_both_published(calendar_harness, hass_admin_user):
    await calendar_harness.advance_to("09:22")
    came = await calendar_harness.override("came", note="Rang them")
    assert (came["outcome"], came["by_hand"], came["minutes"]) == ("seen", True, None)
    await calendar_harness.override("came")
    await calendar_harness.override("cancelled", context=Context(user_id=hass_admin_user.id))
    assert calendar_harness.event_types == ["overdue", "seen", "changed"]
    assert calendar_harness.events[-1]["message"] == (
        f"Carer (09:00): Entered by hand ({hass_admin_user.name}): it was cancelled. "
        "This replaces the answer “they came”."
    )
    await calendar_harness.home.restart(seconds=1)
    await calendar_harness.home.call_action(
        "undo_correction", correction_id=calendar_harness.events[-1]["correction_id"]
    )
    assert await calendar_harness.get_outcomes() == ["seen"]
    log = await calendar_harness.home.call_action("get_visits", include_corrections=True)
    assert [
        (correction["kind"], bool(correction["undone"])) for correction in log["corrections"]
    ] == [
        ("came", False),
        ("cancelled", True),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"call_id": "none", "answer": "came"}, "unknown_call"),
        ({"answer": "this_visit"}, "visit_needed"),
        ({"answer": "this_visit", "visit_id": "none"}, "unknown_visit"),
        ({"answer": "came", "note": "x" * 1001}, "text_too_long"),
    ],
)
async def test_invalid_override_raises_its_translation_key(calendar_harness, data, cause):
    await calendar_harness.advance_to("09:22")
    with pytest.raises(ServiceValidationError) as error:
        await calendar_harness.home.call_action(
            "answer_call", **{"call_id": calendar_harness.events[0]["call_id"]} | data
        )
    assert error.value.translation_key == cause


async def test_forget_erases_planned_visit_and_its_overrides(calendar_harness, hass_storage):
    await calendar_harness.advance_to("10:05")
    await calendar_harness.override("came", note="A private remark")
    await calendar_harness.home.call_action(
        "forget", start=get_timestamp("09:00"), end=get_timestamp("09:10")
    )
    await calendar_harness.advance_to("10:45")
    await calendar_harness.home.restart(seconds=1)
    assert await calendar_harness.get_planned_visits() == []
    assert calendar_harness.event_types == ["overdue", "not_seen", "changed"]
    stored = str({key: data for key, data in hass_storage.items() if "visitor_detection" in key})
    assert "private remark" not in stored
    assert "Carer" not in stored
    assert "call_id" not in calendar_harness.home.get_attributes("planned_visit")


async def test_message_uses_configured_language(calendar_harness, hass):
    await hass.config.async_update(language="de")
    await calendar_harness.detect_visit("09:00", "09:10")
    await calendar_harness.advance_to("09:30")
    assert calendar_harness.events[0]["message"] == (
        "Carer (09:00): Die Sensoren sahen einen Besuch von 10 Min., von 09:00 bis 09:10. "
        "Geplant waren 30 Min."
    )


async def test_outcome_is_decided_with_ticks_hours_apart(calendar_harness):
    await calendar_harness.home.advance_by(hours=12, step=4 * 3600)
    assert len(calendar_harness.event_types) == 1


async def test_brief_forward_clock_jump_decides_nothing(calendar_harness):
    await calendar_harness.advance_to("08:20")
    await calendar_harness.home.fire_time_changed(get_timestamp("08:20", day=1))
    await calendar_harness.home.advance_by(minutes=5)
    assert calendar_harness.event_types == []
    calendar_harness.home.set_time(get_timestamp("08:26"))
    await calendar_harness.home.restart(seconds=1)
    await calendar_harness.home.advance_to(get_timestamp("08:58"))
    assert (calendar_harness.event_types, await calendar_harness.get_planned_visits()) == ([], [])
    calendar_harness.home.pulse_sensors(DOOR, HALL)
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.advance_to("10:00")
    assert calendar_harness.event_types == ["seen"]


async def test_last_opening_requires_permission_and_stays_out_of_states(
    calendar_harness, hass_admin_user
):
    await calendar_harness.advance_to("10:05")
    assert "08:02" in calendar_harness.events[-1]["message"]
    assert "08:02" not in str(calendar_harness.home.get_attributes("planned_visit"))

    entity_ids = map(calendar_harness.home.get_entity_id, ("visits", "planned_visit"))
    hass_admin_user.groups = []
    hass_admin_user.mock_policy({"entities": {"entity_ids": dict.fromkeys(entity_ids, True)}})
    context = Context(user_id=hass_admin_user.id)
    for action, key in (("get_visits", "planned_visits"), ("get_report", "calls")):
        response = await calendar_harness.home.call_action(
            action, context, start=calendar_harness.home.now - 7200
        )
        assert response[key][0]["outcome"] == "not_seen"
        assert "08:02" not in str(response[key])
