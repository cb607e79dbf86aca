"""Editing the Visits calendar, and core's calendar triggers on it."""

from homeassistant.core import Context
import pytest

from .harness import capture_triggers, format_local_time, get_timestamp


@pytest.fixture
async def edit_event(home, fake_detector, hass_ws_client):
    """Log one detected visit, and return a function that sends the calendar dialog's commands."""
    await home.advance_to(get_timestamp("08:25"))
    fake_detector.set_candidates((get_timestamp("08:05") + 17, get_timestamp("08:20") + 42))
    await home.advance_by(minutes=1)
    client = await hass_ws_client()

    async def edit_event(command, start=None, end=None, uid=None, websocket=client, **event):
        message = {"type": f"calendar/event/{command}", "entity_id": home.get_entity_id("visits")}
        if start:
            times = [
                format_local_time(get_timestamp(time)) if len(time) == 5 else time
                for time in (start, end)
            ]
            message["event"] = {"dtstart": times[0], "dtend": times[1], "summary": "Visit"} | event
        await websocket.send_json_auto_id(message | ({"uid": uid} if uid else {}))
        return (await websocket.receive_json()).get("error", {}).get("message")

    return edit_event


async def list_events(home, **period):
    calendar = home.get_entity_id("visits")
    data = {
        "entity_id": calendar,
        "start_date_time": format_local_time(get_timestamp("00:00")),
        "duration": "24:00",
    } | period
    response = await home.hass.services.async_call(
        "calendar", "get_events", data, blocking=True, return_response=True
    )
    return response[calendar]["events"]


async def get_corrections(home):
    return (await home.call_action("get_visits", start=0.0, include_corrections=True))[
        "corrections"
    ]


async def test_each_edit_is_undoable_correction(home, edit_event, hass_admin_user):
    before = await home.get_visits()
    (listed_event,) = await list_events(home)
    uid = before[0]["visit_id"]
    assert not await edit_event("create", "07:00", "07:30", summary="Anna", location="Garden")
    note = f"Tea\n{listed_event['description']}"
    assert not await edit_event(
        "update", "08:10", "08:20", uid, summary="Visit: Bo", description=note
    )
    assert [
        (visit["start"], visit["end"], visit["name"], visit["note"])
        for visit in await home.get_visits()
    ] == [
        (
            format_local_time(get_timestamp("07:00")),
            format_local_time(get_timestamp("07:30")),
            "Anna",
            "Garden",
        ),
        (format_local_time(get_timestamp("08:10")), before[0]["end"], "Bo", "Tea"),
    ]
    assert not await edit_event("delete", uid=uid)
    assert [event["summary"] for event in await list_events(home)] == ["Visit: Anna"]

    corrections = await get_corrections(home)
    assert [correction["kind"] for correction in corrections] == [
        "add",
        "name",
        "retime",
        "name",
        "reject",
    ]
    assert {(correction["origin"], correction["user_id"]) for correction in corrections} == {
        ("calendar", hass_admin_user.id)
    }
    await home.restart()
    for correction in reversed(corrections):
        await home.call_action("undo_correction", correction_id=correction["correction_id"])
    assert await home.get_visits() == before


@pytest.mark.parametrize("template", ["{} Tea", "Tea {}", "{}Tea"])
async def test_text_typed_on_reason_line_is_whole_note(home, edit_event, template):
    uid = (await home.get_visits())[0]["visit_id"]
    (listed_event,) = await list_events(home)
    description = template.format(listed_event["description"])
    assert not await edit_event("update", "08:05", "08:20", uid, description=description)
    assert (await home.get_visits())[0]["note"] == "Tea"


async def test_unchanged_dialog_makes_no_correction(home, edit_event):
    uid = (await home.get_visits())[0]["visit_id"]
    await home.call_action("name_visit", visit_id=uid, name="Dr: Who", note="One\n\nTwo")
    (listed_event,) = await list_events(home)
    texts = {key: listed_event[key] for key in ("summary", "description")}
    assert not await edit_event("update", "08:05", "08:20", uid, **texts)
    assert len(await get_corrections(home)) == 1
    assert not await edit_event("update", "08:05", "08:20", uid)
    (visit,) = await home.get_visits()
    assert (visit["source"], visit.keys() & {"name", "note"}) == ("detected", set())


@pytest.mark.parametrize(
    ("times", "extra_fields", "expected_error"),
    [
        (("2026-03-01", "2026-03-02"), {}, "All day"),
        (("07:00", "07:30"), {"rrule": "FREQ=DAILY"}, "Repeat"),
        (("10:00", "11:00"), {}, "past visits only"),
        (("07:00", "07:30"), {"summary": "x" * 101}, "100 characters"),
    ],
)
async def test_invalid_event_is_rejected_atomically(
    home, edit_event, times, extra_fields, expected_error
):
    uid = (await home.get_visits())[0]["visit_id"]
    assert expected_error in await edit_event("create", *times, **extra_fields)
    assert expected_error in await edit_event("update", *times, uid, **extra_fields)
    assert await get_corrections(home) == []


async def test_ongoing_or_deleted_visit_cannot_be_updated(home, edit_event):
    await home.call_action("someone_is_here")
    uid = (await home.get_visits())[-1]["visit_id"]
    assert "still under way" in await edit_event("update", "08:22", "08:25", uid)
    assert not await edit_event("delete", uid=uid)
    assert "no visit with that ID" in await edit_event("update", "08:22", "08:25", uid)


async def test_read_only_user_cannot_edit(
    home, edit_event, hass_ws_client, hass_read_only_access_token
):
    reader = await hass_ws_client(access_token=hass_read_only_access_token)
    uid = (await home.get_visits())[0]["visit_id"]
    assert await edit_event("create", "07:00", "07:30", websocket=reader) == "Unauthorized"
    assert await edit_event("delete", uid=uid, websocket=reader) == "Unauthorized"


async def test_action_context_is_not_reused_for_next_edit(home, edit_event, hass, hass_owner_user):
    times = {
        "start_date_time": format_local_time(get_timestamp("06:00")),
        "end_date_time": format_local_time(get_timestamp("06:30")),
    }
    data = {"entity_id": home.get_entity_id("visits"), "summary": "Visit"} | times
    await hass.services.async_call(
        "calendar", "create_event", data, blocking=True, context=Context(hass_owner_user.id)
    )
    await edit_event("create", "07:00", "07:30")
    authors = [
        (correction["origin"], correction["user_id"] == hass_owner_user.id)
        for correction in await get_corrections(home)
    ]
    assert authors == [("action", True), ("calendar", False)]


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 1, 7, 14])
async def test_calendar_triggers_fire_once_with_true_times(home, fake_detector, hass, delay):
    await home.advance_by(minutes=delay)
    trigger = {"trigger": "calendar", "entity_id": home.get_entity_id("visits")}
    runs = await capture_triggers(
        hass,
        "{{ now().strftime('%H:%M') }} {{ trigger.calendar_event[trigger.event][11:16] }}",
        start=trigger | {"event": "start"},
        end=trigger | {"event": "end"},
        hour_on=trigger | {"event": "start", "offset": "01:00"},
        before=trigger | {"event": "end", "offset": "-00:10"},
    )
    await home.advance_to(get_timestamp("08:29") + 10)
    fake_detector.set_candidates((get_timestamp("08:20"), None))
    await home.advance_to(get_timestamp("09:09") + 10)
    fake_detector.set_candidates((get_timestamp("08:20"), get_timestamp("09:05")))
    await home.advance_to(get_timestamp("09:12") + 10)
    assert (
        await list_events(home, start_date_time=format_local_time(home.now), duration="00:15") == []
    )
    await home.advance_to(get_timestamp("09:50"))
    await hass.services.async_call("automation", "turn_off", {"entity_id": "all"}, blocking=True)
    assert runs == [("start", "08:45 08:20"), ("hour_on", "09:20 08:20"), ("end", "09:25 09:05")]
