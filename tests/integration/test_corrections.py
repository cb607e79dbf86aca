"""Undoing, naming and the audit trail of corrections, with the fake and the real detector."""

from homeassistant.core import Context
from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.visitor_detection.engine.units import DAY, HOUR, MINUTE
from tools.simulator import Scenario, simulate

from .harness import DOOR, START, build_options, format_local_time, get_timestamp

pytestmark = pytest.mark.slow


@pytest.fixture
async def visit(home, fake_detector):
    await home.advance_to(get_timestamp("09:00"))
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:30")))
    await home.advance_by(minutes=1)
    return (await home.get_visits())[0]


async def get_full_log(home):
    return await home.call_action("get_visits", include_rejected=True, include_corrections=True)


async def test_corrections_record_time_origin_and_user(
    home, hass, visit, hass_admin_user, hass_storage
):
    user = hass_admin_user
    visit_id = visit["visit_id"]
    tap_context = Context(user_id=user.id)
    hass.bus.async_fire("mobile_app_notification_action", {"action": "no"}, context=tap_context)
    await home.call_action("reject_visit", Context(parent_id=tap_context.id), visit_id=visit_id)
    assert (await get_full_log(home))["rejected_visits"] == [visit]
    await home.call_action(
        "restore_visit", Context(user_id=user.id), visit_id=visit_id, origin="card"
    )
    await home.call_action("confirm_visit", visit_id=visit_id)
    await home.crash(hass_storage)

    rejection, confirmation = (await get_full_log(home))["corrections"]
    expected_audit = {"time": format_local_time(home.now), "user_id": user.id, "user": user.name}
    assert (
        rejection.items() >= {"kind": "reject", "origin": "notification", **expected_audit}.items()
    )
    assert rejection["undone"] == {"origin": "card", **expected_audit}
    assert (confirmation["origin"], confirmation["user"]) == ("action", None)
    await home.call_action("undo_correction", correction_id=confirmation["correction_id"])
    assert await home.get_visits() == [visit]
    with pytest.raises(ServiceValidationError, match="no correction with that ID"):
        await home.call_action("undo_correction", correction_id=confirmation["correction_id"])


async def test_name_and_note_are_set_and_cleared(home, fake_detector, visit):
    await home.call_action(
        "name_visit", visit_id=visit["visit_id"], name="{Nurse}", note="<b>Dressing"
    )
    fake_detector.set_candidates()
    await home.advance_by(minutes=2)
    assert await home.get_visits() == [visit | {"name": "{Nurse}", "note": "<b>Dressing"}]
    await home.call_action("name_visit", visit_id=visit["visit_id"], note="")
    assert home.get_attributes("last_visit")["name"] == "{Nurse}"
    assert "note" not in home.get_attributes("last_visit")
    period = {"start": get_timestamp("06:00"), "end": get_timestamp("07:00")}
    with pytest.raises(ServiceValidationError, match="100 characters"):
        await home.call_action("add_visit", name="n" * 101, **period)
    assert (await home.call_action("add_visit", name="Cleaner", **period))["name"] == "Cleaner"


async def test_action_and_calendar_refuse_to_cover_named_visit(home, hass, visit):
    await home.call_action("name_visit", visit_id=visit["visit_id"], name="Nurse", note="Dressing")
    expected = await home.get_visits()
    with pytest.raises(ServiceValidationError, match="Change that visit's times instead"):
        await home.call_action(
            "add_visit",
            start=get_timestamp("08:00"),
            end=get_timestamp("08:50"),
            cover_several=True,
        )
    event = {
        "entity_id": home.get_entity_id("visits"),
        "summary": "Visit",
        "start_date_time": format_local_time(get_timestamp("08:00")),
        "end_date_time": format_local_time(get_timestamp("08:50")),
    }
    with pytest.raises(ServiceValidationError, match="added or named"):
        await hass.services.async_call("calendar", "create_event", event, blocking=True)
    assert await home.get_visits() == expected


async def test_restore_over_added_visit_explains_how_to_proceed(home, visit):
    await home.call_action("reject_visit", visit_id=visit["visit_id"])
    added = await home.call_action(
        "add_visit", start=get_timestamp("08:00"), end=get_timestamp("08:50"), name="Anna"
    )
    with pytest.raises(ServiceValidationError, match="or reject it, then try again"):
        await home.call_action("restore_visit", visit_id=visit["visit_id"])
    assert await home.get_visits() == [added]


async def test_reasons_use_configured_language(harness, fake_detector, hass):
    hass.config.language = "de"
    await harness.set_up()
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await harness.advance_by(minutes=3)
    assert harness.events[0]["reasons"] == ["die Tür ging zu Beginn auf"]


@pytest.fixture
async def clear_visit(harness):
    """Train the real detector. Return the changes of a 46-minute visit and its departure time."""
    recording = simulate(Scenario(seed=3, days=4.2, start=START.timestamp(), other_visits=0))
    arrival = START.timestamp() + 4 * DAY + 5 * HOUR
    departure = arrival + 46 * MINUTE
    rooms = [recording.rooms[name][0] for name in ("hall", "living", "kitchen")]

    def create_pulses(sensor, start, end, interval=25):
        return [
            change
            for time in range(int(start), int(end), interval)
            for change in ((time, sensor, True), (time + 12, sensor, False))
        ]

    changes = [change for change in recording.changes if change[0] < arrival - HOUR]
    changes += [(arrival - HOUR, key, False) for key in recording.layout.sources]
    changes += create_pulses(rooms[1], arrival - HOUR + 60, arrival, 200)
    for time in (arrival, departure):
        changes += create_pulses(DOOR, time, time + 1) + create_pulses(
            rooms[0], time - 8, time + 20
        )
    changes += create_pulses(rooms[1], arrival + 30, departure - 30) + create_pulses(
        rooms[2], arrival + 40, departure - 30, 31
    )
    changes += create_pulses(rooms[1], departure + 60, departure + 2 * HOUR, 200)
    changes.sort(key=lambda change: change[0])
    await harness.set_up(**build_options(recording.layout))
    await harness.replay_changes(
        [change for change in changes if change[0] < arrival - MINUTE], step=HOUR
    )
    return [change for change in changes if change[0] >= arrival - MINUTE], departure


@pytest.mark.parametrize("downtime_minutes", [0, 4])
async def test_crash_without_recorder_does_not_split_visit(
    harness, clear_visit, hass_storage, downtime_minutes
):
    changes, departure = clear_visit
    crash_time = departure - 20 * MINUTE
    earlier_count = len(await harness.get_visits())
    await harness.replay_changes(
        [change for change in changes if change[0] < crash_time], step=MINUTE
    )
    assert harness.get_state("visitor_present") == "on"
    await harness.crash(hass_storage, minutes=downtime_minutes)
    await harness.replay_changes([change for change in changes if change[0] > harness.now])
    (visit,) = (await harness.get_visits())[earlier_count:]
    assert visit["duration"] == pytest.approx(46 * MINUTE, abs=2 * MINUTE)


@pytest.mark.parametrize("actions", [["confirm_visit"], ["reject_visit", "restore_visit"]])
async def test_correction_near_end_keeps_real_detection(harness, clear_visit, actions):
    changes, departure = clear_visit
    await harness.replay_changes([change for change in changes if change[0] < departure + MINUTE])
    await harness.fire_time_changed(departure + MINUTE)
    visit_id = (await harness.get_visits())[-1]["visit_id"]
    await harness.call_action(actions[0], visit_id=visit_id)
    await harness.replay_changes([change for change in changes if change[0] >= departure + MINUTE])
    for action in actions[1:]:
        await harness.call_action(action, visit_id=visit_id)

    latest = (await harness.get_visits())[-1]
    assert latest["visit_id"] == visit_id
    assert latest["duration"] == pytest.approx(46 * MINUTE, abs=2 * MINUTE)
