"""Responses and permissions of the card's websocket commands."""

from datetime import datetime
from unittest.mock import patch
from zoneinfo import ZoneInfo

from homeassistant.core import Context
import pytest

from custom_components.visitor_detection.engine.detectors.base import TrainingStatus
from custom_components.visitor_detection.engine.reasons import Reason, ReasonCode
from custom_components.visitor_detection.engine.units import DAY, HOUR
from tests.integration.harness import DOOR, HALL, KITCHEN, SENSORS, format_local_time, get_timestamp


@pytest.mark.slow
async def test_overview_has_status_and_latest_visit(home, fake_detector, send_command):
    await home.advance_to(get_timestamp("10:00"))
    fake_detector.set_candidates(
        (get_timestamp("08:10"), get_timestamp("08:40")),
        (get_timestamp("09:00"), get_timestamp("09:20")),
        (get_timestamp("09:50"), None),
    )
    await home.advance_by(minutes=2)

    overview = await send_command("overview")
    assert (overview["status"], overview["present"], overview["advice"]) == ("watching", True, None)
    assert overview["latest"]["start"] == format_local_time(get_timestamp("09:50"))
    assert overview["latest"]["reasons"] == ["the door opened at the start"]
    assert not overview["has_calls"]


async def test_reasons_use_requested_language(home, fake_detector, send_command):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=2)
    for language, word in (("de", "Tür"), ("nl", "deur"), ("pl", "door")):
        (visit,) = (await send_command("day", language=language))["visits"]
        assert word in visit["reasons"][0]


async def test_reasons_use_requested_decimal_mark(home, fake_detector, send_command):
    fake_detector.set_candidates(
        (get_timestamp("08:01"), None), reasons=(Reason(ReasonCode.MORE_ACTIVITY, value=2.5),)
    )
    await home.advance_by(minutes=2)
    for language, number in (("de", "2,5"), ("en", "2.5")):
        (visit,) = (await send_command("day", language=language))["visits"]
        assert number in visit["reasons"][0]


@pytest.mark.parametrize("method", ["auto", "entropy", "mmpp"])
async def test_overview_reports_entropy_method(harness, send_command, method):
    await harness.set_up(method=method)
    assert (await send_command("overview"))["entropy_method"] == (method == "entropy")


async def test_advice_lists_only_readable_sensors(home, send_command, restrict_user):
    for sensor in SENSORS:
        home.set_state(sensor, "unavailable")
    await home.advance_by(minutes=10)
    overview = await send_command("overview")
    assert (overview["advice"], overview["sensors_down"]) == ("sensors", SENSORS)

    await home.set_paused()
    restrict_user(home.get_entity_id("visits"), HALL)
    overview = await send_command("overview")
    assert (overview["advice"], overview["sensors_down"]) == ("paused", [HALL])


@pytest.mark.slow
async def test_day_has_visits_activity_gaps_and_entropy(home, fake_detector, send_command):
    await home.advance_to(get_timestamp("08:30"))
    home.pulse_sensors(DOOR, KITCHEN)
    await home.advance_to(get_timestamp("09:00"))
    await home.set_paused()
    await home.advance_to(get_timestamp("09:30"))
    await home.set_paused(False)
    fake_detector.set_candidates((get_timestamp("09:40"), get_timestamp("09:55")))
    await home.advance_to(get_timestamp("11:10"))

    day = await send_command("day")
    assert (day["date"], day["start"], day["end"]) == (
        "2026-03-02",
        get_timestamp("00:00"),
        get_timestamp("00:00", 1),
    )
    assert day["openings"] == [get_timestamp("08:30")]
    assert [visit["start"] for visit in day["visits"]] == [
        format_local_time(get_timestamp("09:40"))
    ]
    assert {room["name"]: room["activity"] for room in day["rooms"]} == {
        "Hall": [],
        "Kitchen": [[get_timestamp("08:30"), get_timestamp("08:31")]],
        "Lounge": [],
    }
    for kind in ("gaps", "unwatched"):
        before, pause = day[kind]
        assert before == pytest.approx([get_timestamp("00:00"), get_timestamp("08:00")], abs=60)
        assert pause == pytest.approx([get_timestamp("09:00"), get_timestamp("09:30")], abs=60)
    assert day["entropy"][-1]["start"] == get_timestamp("10:00")
    assert get_timestamp("09:00") not in [hour["start"] for hour in day["entropy"]]
    assert not day["has_earlier"]
    assert not day["hidden"]


async def test_day_is_unmonitored_during_training(harness, fake_detector, send_command):
    fake_detector.training_status = TrainingStatus("history", DAY)
    await harness.set_up()
    await harness.advance_to(get_timestamp("09:00"))

    overview = await send_command("overview")
    day = await send_command("day")
    assert (overview["status"], overview["learning_hours_left"]) == ("learning", 24)
    assert (overview["present"], overview["weeks"], overview["advice"]) == (None, [], "history")
    assert day["unwatched"] == [[day["start"], day["through"]]]
    assert day["gaps"][-1][1] <= get_timestamp("08:01")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("zone", "date", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", 23),
        ("Europe/Berlin", "2025-10-26", 25),
        ("Australia/Lord_Howe", "2025-10-05", 23.5),
        ("Asia/Kolkata", "2026-03-01", 24),
    ],
)
async def test_day_uses_requested_time_zone(home, send_command, zone, date, hours):
    day = await send_command("day", date=date, time_zone=zone)
    assert day["start"] == datetime.fromisoformat(date).replace(tzinfo=ZoneInfo(zone)).timestamp()
    assert day["end"] - day["start"] == hours * HOUR


async def test_week_without_data_has_no_total(home, send_command):
    await home.advance_to(get_timestamp("12:00"), step=HOUR)
    await home.call_action("add_visit", start=get_timestamp("09:00"), end=get_timestamp("10:30"))
    await home.unload_entry()
    home.set_time(get_timestamp("00:00", 14))
    await home.load_entry()
    await home.advance_by(minutes=3)
    home.pulse_sensors(KITCHEN)
    await home.advance_to(get_timestamp("12:00", 14), step=HOUR)

    first, missed, quiet = (await send_command("overview"))["weeks"]
    assert (first["date"], first["company"]) == ("2026-03-02", 1.5 * HOUR)
    assert first["missing_share"] > 0.9
    assert (missed["company"], missed["missing_share"]) == (None, 1)
    assert quiet["company"] == 0
    assert quiet["missing_share"] < 0.01


async def test_visit_is_split_at_requested_week_start(home, send_command):
    await home.call_action(
        "add_visit", start=get_timestamp("23:00", -1), end=get_timestamp("02:00")
    )

    async def get_hours_by_week(first_weekday):
        weeks = (await send_command("overview", first_weekday=first_weekday))["weeks"]
        return {week["date"]: week["company"] / HOUR for week in weeks}

    assert await get_hours_by_week(0) == {"2026-02-23": 1, "2026-03-02": 2}
    assert await get_hours_by_week(6) == {"2026-03-01": 3}


@pytest.mark.parametrize("command", ["overview", "day", "details"])
async def test_commands_require_calendar_permission(home, send_command, restrict_user, command):
    restrict_user(home.get_entity_id("visitor_present"), *SENSORS, DOOR)
    assert await send_command(command) == "unauthorized"


async def test_unreadable_entities_are_omitted(home, send_command, restrict_user):
    home.pulse_sensors(DOOR)
    await home.advance_by(hours=2)
    restrict_user(home.get_entity_id("visits"), HALL, policy={"read": True})

    overview = await send_command("overview")
    day = await send_command("day")
    assert (overview["may_correct"], overview["occupancy"]) == (False, None)
    assert [room["name"] for room in day["rooms"]] == ["Hall"]
    assert (day["openings"], day["entropy"], day["hidden"]) == (None, None, True)

    restrict_user(
        *map(home.get_entity_id, ("visits", "occupancy", "multiscale_entropy", "threshold")), DOOR
    )
    overview = await send_command("overview")
    day = await send_command("day")
    assert (overview["may_correct"], overview["occupancy"]) == (True, "alone")
    assert day["openings"]
    assert day["entropy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "fields"),
    [
        ("days", {"first": "2026-03-01", "count": 32}),
        ("details", {"visit_id": "a", "call_id": "b"}),
        ("overview", {"language": "../de"}),
        ("overview", {"first_weekday": 7}),
        ("day", {"date": "9999-12-31"}),
        ("day", {"date": "yesterday"}),
        ("day", {"time_zone": "Mars/Olympus"}),
        ("day", {"time_zone": "Europe"}),
        ("day", {"time_zone": "Europe/"}),
    ],
)
async def test_invalid_fields_are_rejected(home, send_command, command, fields):
    assert await send_command(command, **fields) == "invalid_format"


async def test_unknown_or_unloaded_dwelling_is_not_found(home, send_command):
    assert await send_command("overview", device_id="gone") == "not_found"
    await home.unload_entry()
    assert await send_command("overview") == "not_found"


async def test_reasons_name_only_readable_rooms(home, fake_detector, send_command, restrict_user):
    reason = Reason(ReasonCode.MORE_MOVEMENT, ("Kitchen",), 2.5)
    fake_detector.set_candidates((get_timestamp("08:01"), None), reasons=(reason,))
    await home.advance_by(minutes=2)
    for sensor, room_name in ((HALL, "one room"), (KITCHEN, "Kitchen")):
        restrict_user(home.get_entity_id("visits"), sensor)
        (visit,) = (await send_command("day"))["visits"]
        assert visit["reasons"] == [f"2.5 times the usual movement in {room_name}"]


async def test_visit_details_list_corrections_with_authors(
    home, fake_detector, send_command, hass_admin_user
):
    await home.advance_to(get_timestamp("08:30"))
    home.pulse_sensors(DOOR)
    fake_detector.set_candidates(
        (get_timestamp("08:05"), get_timestamp("08:20")),
        (get_timestamp("08:30"), get_timestamp("08:50")),
    )
    await home.advance_to(get_timestamp("09:00"))
    other, visit_id = (visit["visit_id"] for visit in await home.get_visits())
    await home.call_action("confirm_visit", visit_id=other)
    context = Context(user_id=hass_admin_user.id)
    await home.call_action("reject_visit", context, visit_id=visit_id, origin="card")

    details = await send_command("details", visit_id=visit_id)
    day = await send_command("day")
    assert details["visit"]["rejected"]
    assert details["openings"] == [get_timestamp("08:30")]
    (change,) = details["corrections"]
    assert (change["kind"], change["origin"]) == ("reject", "card")
    assert change["user"] == hass_admin_user.name
    assert [visit["visit_id"] for visit in day["visits"] + day["rejected"]] == [other, visit_id]
    assert (
        await send_command("details", visit_id="gone")
        == await send_command("details", call_id="gone")
        == {}
    )


async def test_engine_failure_is_reported_as_no_data(home, send_command):
    with patch.object(
        home.entry.runtime_data.manager.engine, "process_changes", side_effect=ValueError
    ):
        await home.advance_by(minutes=1)
        overview = await send_command("overview")
    assert (overview["status"], overview["advice"]) == ("no_data", "failed")
    assert (overview["present"], overview["occupancy"]) == (None, None)


async def test_restart_reports_no_failed_sensors(home, send_command):
    await home.advance_by(minutes=5)
    await home.restart(minutes=10)
    overview = await send_command("overview")
    assert (overview["status"], overview["sensors_down"]) == ("no_data", [])


async def test_rings_require_doorbell_and_door_permission(
    harness, fake_detector, send_command, restrict_user
):
    doorbell = "binary_sensor.bell"
    harness.set_state(doorbell, "off")
    await harness.set_up(doorbells=[doorbell])
    await harness.advance_to(get_timestamp("08:05"))
    harness.pulse_sensors(doorbell)
    await harness.advance_by(minutes=15)
    assert (await send_command("day"))["callers"] == [
        {"time": get_timestamp("08:05"), "answered": False}
    ]
    restrict_user(harness.get_entity_id("visits"), DOOR)
    assert (await send_command("day"))["callers"] == []


async def test_unprocessed_time_is_unmonitored_as_in_get_visits(home, send_command):
    manager = home.entry.runtime_data.manager
    manager.catching_up = True
    manager.async_start = lambda: None
    home.set_time(get_timestamp("12:00"))
    day = await send_command("day")
    log = await home.call_action("get_visits", start=get_timestamp("00:00"))
    assert day["through"] == day["unwatched"][-1][1] == get_timestamp("12:00")
    assert [
        {"start": format_local_time(start), "end": format_local_time(end)}
        for start, end in day["unwatched"]
    ] == log["gaps"]
