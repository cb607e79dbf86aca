"""Visits in entity states and events."""

from dataclasses import replace

from homeassistant.helpers import entity_registry as er
import pytest

from custom_components.visitor_detection.engine.detectors.base import TrainingStatus
from custom_components.visitor_detection.engine.preprocessing.faults import Fault, FaultKind
from custom_components.visitor_detection.engine.preprocessing.preprocessor import Preprocessor

from .harness import DOOR, HALL, KITCHEN, LOUNGE, SENSORS, format_local_time, get_timestamp
from .test_translations import TRANSLATIONS


async def test_entities(home, fake_detector, hass, snapshot):
    fake_detector.set_candidates((get_timestamp("08:03"), get_timestamp("08:33")))
    await home.advance_to(get_timestamp("09:01"))
    for entity in er.async_entries_for_config_entry(er.async_get(hass), home.entry.entry_id):
        assert entity.device_id == home.device_id
        assert hass.states.get(entity.entity_id) == snapshot(name=entity.translation_key)


async def test_visit_starts_and_ends_once(home, fake_detector):
    assert (home.get_state("visitor_present"), home.get_state("occupancy")) == ("off", "alone")
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=20)
    assert (home.get_state("visitor_present"), home.get_state("occupancy")) == ("on", "company")
    assert home.get_state("visits") == "on"
    assert home.get_attributes("visitor_present")["reasons"] == ["the door opened at the start"]
    fake_detector.set_candidates(
        (get_timestamp("08:01"), get_timestamp("08:21")), multiple_visitors=True
    )
    await home.advance_by(minutes=20)

    started, ended = home.events
    assert (started["type"], started["end"]) == ("visit_started", None)
    assert ended == {
        "type": "visit_ended",
        "device_id": home.device_id,
        "entity_id": home.get_entity_id("visit"),
        "visit_id": started["visit_id"],
        "start": "2026-03-02T08:01:00+01:00",
        "end": "2026-03-02T08:21:00+01:00",
        "duration": 1200,
        "door_confirmed": True,
        "confidence": 0.9,
        "reasons": ["the door opened at the start"],
        "overnight": False,
        "visitors_at_least": 2,
        "source": "detected",
        "planned": False,
        "call_id": None,
    }
    assert home.get_attributes("visit")["event_type"] == "visit_ended"
    assert (home.get_state("visitor_present"), home.get_state("visits")) == ("off", "off")
    assert home.get_state("last_visit") == "2026-03-02T07:01:00+00:00"


async def test_visit_detected_after_its_end_fires_start_and_end(home, fake_detector):
    await home.advance_by(minutes=30)
    fake_detector.set_candidates((get_timestamp("08:05"), get_timestamp("08:25")))
    await home.advance_by(minutes=5)
    assert home.event_types == ["visit_started", "visit_ended"]


async def test_dropped_candidate_is_retracted(home, fake_detector):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=5)
    fake_detector.set_candidates()
    await home.advance_by(minutes=5)
    assert home.event_types == ["visit_started", "visit_retracted"]
    assert await home.get_visits() == []


async def test_calendar_lists_visits(home, fake_detector, hass):
    await home.advance_to(get_timestamp("09:00"))
    fake_detector.set_candidates(
        (get_timestamp("08:05"), get_timestamp("08:25")), (get_timestamp("08:50"), None)
    )
    await home.advance_by(minutes=1)
    calendar = home.get_entity_id("visits")

    async def get_events(start, end):
        data = {
            "entity_id": calendar,
            "start_date_time": format_local_time(start),
            "end_date_time": format_local_time(end),
        }
        response = await hass.services.async_call(
            "calendar", "get_events", data, blocking=True, return_response=True
        )
        return response[calendar]["events"]

    first, ongoing = await get_events(get_timestamp("00:00"), get_timestamp("23:00"))
    assert (first["summary"], first["description"]) == ("Visit", "the door opened at the start")
    assert (first["start"], first["end"]) == (
        format_local_time(get_timestamp("08:05")),
        format_local_time(get_timestamp("08:25")),
    )
    assert ongoing["end"] == format_local_time(home.now)
    assert await get_events(get_timestamp("00:00", day=1), get_timestamp("23:00", day=1)) == []


async def test_training_reports_hours_left_and_unknown_states(harness, fake_detector):
    fake_detector.training_status = TrainingStatus("history", 5 * 3600)
    await harness.set_up()
    assert harness.get_state("status") == "learning"
    await harness.advance_by(minutes=20)
    assert harness.get_attributes("status")["hours_left"] == 5
    for key in ("visitor_present", "occupancy", "probability", "visits_today", "days_since_visit"):
        assert harness.get_state(key) == "unknown"


async def test_outage_is_missing_data(home, caplog):
    for sensor in SENSORS:
        home.set_state(sensor, "unavailable")
    await home.advance_by(minutes=30)
    assert (home.get_state("status"), home.get_state("visitor_present")) == ("no_data", "unknown")
    for sensor in SENSORS:
        home.set_state(sensor, "off")
    await home.advance_by(minutes=2)
    assert (home.get_state("status"), home.get_state("visitor_present")) == ("watching", "off")
    assert (await home.get_log())["gaps"][-1] == {
        "start": format_local_time(get_timestamp("08:02")),
        "end": format_local_time(get_timestamp("08:32")),
    }
    assert caplog.text.count("the status is now no_data") == 1


async def test_entropy_sensor_shows_last_hour(home):
    await home.advance_to(get_timestamp("09:00"))
    home.pulse_sensors(HALL)
    await home.advance_to(get_timestamp("09:30"))
    home.pulse_sensors(KITCHEN)
    await home.advance_to(get_timestamp("10:01"))
    assert float(home.get_state("shannon_entropy")) == pytest.approx(1)
    assert home.get_state("threshold") == "unknown"


async def test_probability_writes_are_throttled(home, fake_detector):
    observed = []
    for minute in range(120):
        fake_detector.probability = 0.01 + minute % 7 / 20
        await home.advance_by(minutes=1)
        observed += [state] if [state := home.get_state("probability")] != observed[-1:] else []
    assert 2 <= len(observed) <= 9
    fake_detector.probability = 0.93
    fake_detector.set_candidates((home.now - 300, None))
    await home.advance_by(minutes=1)
    assert home.get_state("probability") == "95"


@pytest.mark.slow
async def test_totals_follow_day_and_week(home, fake_detector):
    async def simulate_activity_until(time):
        while home.now < time:
            home.pulse_sensors(LOUNGE, KITCHEN, HALL)
            await home.advance_to(min(time, home.now + 4 * 3600), step=3600)

    await simulate_activity_until(get_timestamp("06:00", day=1))
    fake_detector.set_candidates(
        (get_timestamp("10:00"), get_timestamp("11:00")),
        (get_timestamp("22:00"), get_timestamp("05:00", day=1)),
    )
    await home.advance_by(minutes=1)
    assert [home.get_state(key) for key in ("visits_today", "company_today")] == ["1", "5.0"]
    assert [home.get_state(key) for key in ("visits_week", "company_week")] == ["2", "8.0"]
    assert home.get_attributes("last_visit")["overnight"]

    await simulate_activity_until(get_timestamp("12:00", day=8))
    assert [home.get_state(key) for key in ("visits_today", "visits_week")] == ["0", "0"]
    assert home.get_attributes("visits_week")["complete"]
    assert home.get_state("days_since_visit") == "7"

    await home.restart(days=3)
    assert [home.get_state(key) for key in ("visits_today", "visits_week")] == [
        "unknown",
        "unknown",
    ]
    await home.advance_by(minutes=1)
    home.pulse_sensors(HALL)
    await home.advance_by(minutes=2)
    assert [home.get_state(key) for key in ("visits_today", "visits_week")] == [
        "unknown",
        "unknown",
    ]
    assert home.get_state("days_since_visit") == "7"


async def test_absences_and_other_openings_are_listed_separately(home, fake_detector):
    for clock_time in ("08:10", "08:40", "09:00", "09:20", "09:50"):
        await home.advance_to(get_timestamp(clock_time))
        home.pulse_sensors(DOOR)
    fake_detector.absences = ((get_timestamp("08:10"), get_timestamp("08:40")),)
    fake_detector.set_candidates((get_timestamp("09:20"), get_timestamp("09:50")))
    await home.advance_by(minutes=2)
    log = await home.call_action("get_visits")
    assert len(log["visits"]) == 1
    assert log["outings"] == [
        {
            "start": format_local_time(get_timestamp("08:10")),
            "end": format_local_time(get_timestamp("08:40")),
        }
    ]
    assert log["door_openings"] == [format_local_time(get_timestamp("09:00"))]


async def test_person_and_vacuum_states_reach_detector(harness, fake_detector):
    await harness.set_up(person="person.resident", ignore=["vacuum.robot"])
    for person, vacuum, expected in [
        ("home", "docked", (False, False)),
        ("Shops", "cleaning", (True, True)),
        ("not_home", "returning", (True, True)),
        ("unknown", "unavailable", (False, False)),
    ]:
        harness.set_state("person.resident", person)
        harness.set_state("vacuum.robot", vacuum)
        await harness.advance_by(minutes=2)
        assert (fake_detector.frames[-1].away, fake_detector.frames[-1].ignored) == expected


async def test_calendar_lists_visit_across_end_of_dst(home, hass):
    home.set_time(1792890000 + 3600)
    await home.call_action(
        "add_visit", start="2026-10-25T02:50:00+02:00", end="2026-10-25T02:10:00+01:00"
    )
    calendar = home.get_entity_id("visits")
    period = {"start_date_time": "2026-10-25 00:00:00", "duration": {"days": 1}}
    response = await hass.services.async_call(
        "calendar", "get_events", {"entity_id": calendar, **period}, True, return_response=True
    )
    (event,) = response[calendar]["events"]
    assert event["end"] == "2026-10-25T02:10:00+01:00"
    assert float(home.get_state("company_today")) == pytest.approx(1 / 3, abs=0.001)


async def test_dwellings_are_independent(home):
    first = home.entry
    await home.set_up(entry_id="01JOTHER")
    await home.call_action("someone_is_here")
    assert home.events[0]["device_id"] == home.device_id
    await home.unload_entry()
    home.entry = first
    assert (home.get_state("visitor_present"), await home.get_visits()) == ("off", [])


async def test_failed_update_is_logged_shown_and_retried(home, fake_detector, monkeypatch, caplog):
    with monkeypatch.context() as patched:
        patched.setattr(fake_detector, "process_frame", lambda minute: {}[minute.start])
        await home.advance_by(minutes=5)
    assert (home.get_state("visitor_present"), home.get_state("pause")) == ("unavailable", "off")
    assert caplog.text.count("failed with KeyError") == 1
    assert str(int(get_timestamp("08:02"))) not in caplog.text
    await home.advance_by(minutes=1)
    assert home.get_state("visitor_present") == "off"
    assert (await home.get_log())["gaps"][-1] == {
        "start": format_local_time(get_timestamp("08:02")),
        "end": format_local_time(get_timestamp("08:07")),
    }


@pytest.mark.parametrize(
    ("options", "away"), [({}, [False, True, True]), ({"zone": "zone.annex"}, [False, False, True])]
)
async def test_resident_is_home_in_any_matching_zone(harness, fake_detector, options, away):
    harness.set_state("zone.annex", "0")
    await harness.set_up(person="person.resident", **options)
    observed = []
    for zones in (["zone.annex", "zone.home"], ["zone.annex"], []):
        harness.set_state("person.resident", "Annex" if zones else "not_home", in_zones=zones)
        await harness.advance_by(minutes=2)
        observed.append(fake_detector.frames[-1].away)
    assert observed == away


async def test_sensor_and_calendar_agree_while_end_is_unconfirmed(home, fake_detector, monkeypatch):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_to(get_timestamp("08:30"))
    home.pulse_sensors(DOOR, HALL)
    step = fake_detector.process_frame
    monkeypatch.setattr(
        fake_detector, "process_frame", lambda minute: replace(step(minute), present=False)
    )
    await home.advance_by(minutes=3)
    assert (home.get_state("visitor_present"), home.get_state("visits")) == ("off", "off")
    assert [visit["end"] for visit in await home.get_visits()] == [
        format_local_time(get_timestamp("08:30"))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("kind", FaultKind)
async def test_fault_creates_and_clears_repair_issue(home, issue_registry, monkeypatch, kind):
    source = None if kind in (FaultKind.STALLED, FaultKind.CROWDED) else DOOR
    with monkeypatch.context() as patched:
        patched.setattr(Preprocessor, "get_faults", lambda _, now: [Fault(kind, source, now)])
        await home.advance_by(hours=1, step=600)
    (issue,) = issue_registry.issues.values()
    texts = TRANSLATIONS["issues"][issue.translation_key]
    assert ("fix_flow" in texts, "description" in texts) == (issue.is_fixable, not issue.is_fixable)
    title = texts["title"].format(**issue.translation_placeholders)
    assert ("front door" in title) is (source is not None)
    await home.advance_by(hours=2, step=600)
    assert not issue_registry.issues
