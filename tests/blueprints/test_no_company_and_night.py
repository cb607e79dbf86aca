"""The `no_company` and `visitor_at_night` blueprints."""

import pytest

from custom_components.visitor_detection.engine.units import HOUR
from tests.integration.harness import SENSORS, get_timestamp

from .conftest import (
    advance_past_notification_time,
    end_visit,
    simulate_activity_until,
    start_visit,
)

pytestmark = pytest.mark.slow


async def test_no_company_notifies_daily_until_visit(home, use_blueprint, phone):
    await use_blueprint(
        "no_company", days_sensor=home.get_entity_id("days_since_visit"), days=2, phones=[phone.id]
    )
    await advance_past_notification_time(home, 1)
    assert phone.messages == []
    await advance_past_notification_time(home, 2)
    await home.restart(minutes=1)
    await advance_past_notification_time(home, 3)
    await home.call_action(
        "add_visit", start=get_timestamp("18:10", 3), end=get_timestamp("18:50", 3)
    )
    await advance_past_notification_time(home, 4)

    assert phone.messages == [
        f"The log shows no company for {day_count} days." for day_count in (2, 3)
    ]
    assert (len(phone.visible_messages), phone.url) == (
        1,
        "/visitor-detection?visitor_detection_view=week",
    )


@pytest.mark.parametrize(
    ("outcome", "message"),
    [("seen", "only carers"), ("answered", "only carers"), ("missed", "no company")],
)
async def test_no_company_distinguishes_planned_visits(
    planned_home, fake_detector, use_blueprint, phone, outcome, message
):
    sensor = planned_home.get_entity_id("days_since_other_visit")
    await use_blueprint("no_company", days_sensor=sensor, days=1, phones=[phone.id])
    if outcome == "seen":
        await start_visit(planned_home, fake_detector, "09:00", day=1)
        await end_visit(planned_home, fake_detector, "09:40", day=1)
    await simulate_activity_until(planned_home, get_timestamp("12:00", 1))
    if outcome == "answered":
        await planned_home.call_action(
            "answer_call", call_id=planned_home.events[-1]["call_id"], answer="came"
        )
    await advance_past_notification_time(planned_home, 1)
    assert phone.messages == [f"The log shows {message} for 1 day."]


async def test_no_company_mentions_unmonitored_time(home, use_blueprint, phone):
    await use_blueprint(
        "no_company", days_sensor=home.get_entity_id("days_since_visit"), days=1, phones=[phone.id]
    )
    await simulate_activity_until(home, get_timestamp("12:00", 1))
    await home.set_paused()
    await simulate_activity_until(home, get_timestamp("15:00", 1))
    await home.set_paused(False)
    await advance_past_notification_time(home, 1)
    assert phone.messages == [
        "The log shows no company for 1 day. Some time was not watched and is not counted."
    ]


async def test_no_company_ignores_missing_sensor(home, use_blueprint, phone):
    await use_blueprint("no_company", days_sensor="sensor.gone", days=1, phones=[phone.id])
    await advance_past_notification_time(home, 1)
    assert phone.messages == []


@pytest.mark.parametrize("cause", ["outage", "pause", "downtime"])
async def test_no_company_does_not_count_missing_data(home, use_blueprint, phone, cause):
    await use_blueprint(
        "no_company", days_sensor=home.get_entity_id("days_since_visit"), days=2, phones=[phone.id]
    )
    await home.call_action("add_visit", start=get_timestamp("07:00"), end=get_timestamp("07:30"))

    def set_sensors(state):
        for sensor in SENSORS:
            home.set_state(sensor, state)

    if cause == "outage":
        set_sensors("unavailable")
    else:
        await (home.set_paused() if cause == "pause" else home.unload_entry())
    await home.advance_to(get_timestamp("12:00", 3), step=HOUR)
    if cause == "outage":
        set_sensors("off")
    else:
        await (home.set_paused(False) if cause == "pause" else home.load_entry())
    await advance_past_notification_time(home, 3)

    assert home.get_state("status") == "watching"
    assert phone.messages == []


@pytest.mark.parametrize(
    ("night", "start", "end", "detected_at", "message"),
    [
        (("23:00", "06:00"), "02:14", None, "02:20", "visit that began at 02:14."),
        (("23:00", "06:00"), "23:10", None, "23:20", "visit that began at 23:10."),
        (("23:00", "06:00"), "22:57", None, "23:04", "visit that began at 22:57."),
        (("23:00", "06:00"), "05:57", None, "06:04", "visit that began at 05:57."),
        (("23:00", "06:00"), "03:00", "03:30", "07:00", "from 03:00 to 03:30 (30 min)."),
        (("01:00", "05:00"), "02:14", None, "02:20", "visit that began at 02:14."),
        (("23:00", "06:00"), "06:01", None, "06:10", None),
        (("23:00", "06:00"), "21:00", "22:30", "23:10", None),
        (("01:00", "05:00"), "23:10", None, "23:20", None),
    ],
)
async def test_night_visit_notifies_only_within_night(
    home, fake_detector, use_blueprint, phone, night, start, end, detected_at, message
):
    await use_blueprint(
        "visitor_at_night",
        home=home.device_id,
        phones=[phone.id],
        night_start=night[0],
        night_end=night[1],
    )
    await home.advance_to(get_timestamp(detected_at, 1), step=HOUR)
    fake_detector.set_candidates((get_timestamp(start, 1), end and get_timestamp(end, 1)))
    await home.advance_by(minutes=2)

    assert "visit_started" in home.event_types
    assert [text.endswith(message) for text in phone.messages] == ([True] if message else [])


@pytest.mark.parametrize("enabled", [True, False])
async def test_night_notifies_of_visit_that_continues_into_night(
    home, fake_detector, use_blueprint, phone, enabled
):
    await use_blueprint(
        "visitor_at_night", home=home.device_id, phones=[phone.id], on_staying=enabled
    )
    await home.advance_to(get_timestamp("22:30"), step=HOUR)
    fake_detector.set_candidates((get_timestamp("22:20"), None))
    await home.advance_to(get_timestamp("23:10"))
    await home.restart(minutes=1)
    await home.advance_by(minutes=10)
    assert (
        phone.messages == ["The sensors suggest a visitor who was still there at 23:00."] * enabled
    )

    fake_detector.set_candidates()
    await home.advance_by(minutes=2)
    assert (
        phone.visible_messages
        == ["Withdrawn: what began at 22:20 no longer counts as a visit."] * enabled
    )


async def test_night_notification_is_retracted_after_visit_end(
    home, fake_detector, use_blueprint, phone
):
    await use_blueprint("visitor_at_night", home=home.device_id, phones=[phone.id])
    await simulate_activity_until(home, get_timestamp("23:30"))
    fake_detector.set_candidates((get_timestamp("23:10"), get_timestamp("23:25")))
    await home.advance_by(minutes=2)
    await home.call_action("reject_visit", visit_id=home.events[0]["visit_id"])

    assert phone.messages == [
        "The sensors suggest a night-time visit from 23:10 to 23:25 (15 min).",
        "Withdrawn: what began at 23:10 no longer counts as a visit.",
    ]
    assert (len(phone.visible_messages), phone.sound_flags) == (1, [True, False])


async def test_night_notification_attributes_manual_visit(home, use_blueprint, phone):
    await use_blueprint("visitor_at_night", home=home.device_id, phones=[phone.id])
    await simulate_activity_until(home, get_timestamp("23:30"))
    await home.call_action("someone_is_here")
    assert phone.messages == ["Entered by hand: a night-time visit that began at 23:30."]
