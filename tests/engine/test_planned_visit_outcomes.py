"""Matching of logged visits to planned visits, classification of the evidence, and overrides."""

from datetime import datetime
from unittest.mock import patch

import pytest

from tests.engine.calendar_harness import CalendarHarness
from tests.engine.harness import parse_time
from tools.demo.care_month import START, simulate_care_month
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors.base import VisitCandidate
from visitor_detection.engine.planned_visits.models import Tolerances
from visitor_detection.engine.planned_visits.overrides import OverrideType
from visitor_detection.engine.preprocessing.faults import Fault, FaultKind
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.reporting.catalog import MessageCatalog
from visitor_detection.engine.reporting.html_report import render_html
from visitor_detection.engine.reporting.report import build_report
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import CorrectionError


def build_todays_report(home):
    return build_report(home.serializer, (parse_time("8:00"), home.now), home.now)


def create_home_with_door_pair(logit):
    """Return a home whose door opened at 9:02 and 9:27 with no logged visit."""
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit("9:02-9:27", logit)
    home.open_door("9:02")
    home.open_door("9:27")
    home.advance_to("10:30")
    return home


@pytest.mark.slow
@pytest.mark.parametrize(
    ("visit", "outcome", "minutes"),
    [
        ("9:35-10:20", "seen", 45),
        ("10:30-10:53", "seen", 23),
        ("9:15-10:40", "company_already_there", None),
        ("10:35-11:20", "late", 45),
        ("10:00-10:15", "short", 15),
        ("10:40-10:50", "short", 10),
        ("8:20-10:01", "not_seen", None),
        ("8:20-12:00", "company_already_there", None),
    ],
)
def test_outcome_follows_visit_times(visit, outcome, minutes):
    home = CalendarHarness("10:00-10:45")
    home.detect_visit(visit)
    home.advance_to("12:30")
    assert home.outcomes == [outcome]
    assert home.planned_visits[0]["minutes"] == minutes
    assert "changed" not in home.published_types


@pytest.mark.parametrize(
    ("event", "start_offset", "end_offset", "outcome", "text"),
    [
        ("10:00-10:30", 5, 899, "short", "14 min, from 10:00 to 10:14."),
        ("10:00-10:30", 50, 910, "seen", "15 min, from 10:00 to 10:15."),
        ("10:00-10:45", 0, 1340, "short", "22 min, from 10:00 to 10:22."),
        ("10:00-10:30", 1820, 3600, "seen", "30 min, from 10:30 to 11:00."),
        ("10:00-10:30", 1860, 3600, "late", "It began 31 min late."),
    ],
)
def test_outcome_uses_displayed_minutes(event, start_offset, end_offset, outcome, text):
    home = CalendarHarness(event)
    home.advance_to("11:05")
    home.candidates = (
        VisitCandidate(parse_time("10:00") + start_offset, parse_time("10:00") + end_offset, True),
    )
    home.advance_to("11:50")
    assert home.outcomes == [outcome]
    assert text in home.planned_visits[0]["message"]


def test_long_visit_matches_one_planned_visit_and_is_mostly_other_company():
    home = CalendarHarness("12:00-12:30", "16:00-16:30", "20:00-20:30")
    home.detect_visit("11:48-20:48")
    home.advance_to("22:00")
    assert home.outcomes == ["seen", "company_already_there", "company_already_there"]
    first, second, _ = home.planned_visits
    assert (first["minutes"], first["stayed_on"]) == (30, True)
    assert second["other_visit_id"] == first["visit_id"]
    totals = home.engine.queries.compute_totals(parse_time("8:00"), home.now, home.now)
    assert (totals.planned.seconds, totals.unplanned.seconds) == (HOUR / 2, 8.5 * HOUR)
    assert home.engine.queries.count_planned_since_unplanned_visit() == 0


def test_adjacent_planned_visits_each_get_their_own_arrival():
    home = CalendarHarness("9:00-9:30", "9:40-10:10")
    home.detect_visit("9:25-9:50")
    home.detect_visit("9:55-10:25")
    home.advance_to("11:00")
    assert [planned_visit["minutes"] for planned_visit in home.planned_visits] == [25, 30]


def test_door_pair_counts_for_planned_visit_that_it_fits_best():
    home = CalendarHarness("9:00-9:20", "9:40-10:00", has_motion_model=True)
    home.set_logit("9:40-9:58", 0.5)
    home.open_door("9:40")
    home.open_door("9:58")
    home.advance_to("11:00")
    assert home.outcomes[0] in ("weak_evidence", "not_seen")
    assert home.outcomes[1] == "seen"


def test_returns_within_planned_duration_are_one_visit():
    home = CalendarHarness("9:00-9:45")
    for visit in ("9:00-9:10", "9:14-9:35", "9:39-9:45"):
        home.detect_visit(visit)
    home.advance_to("10:30")
    assert home.published_types == ["seen"]
    assert home.planned_visits[0]["minutes"] == 37


def test_visit_just_after_complete_planned_visit_is_other_company():
    home = CalendarHarness("9:00-9:30")
    home.detect_visit("9:00-9:28")
    home.detect_visit("9:35-9:55")
    home.advance_to("10:30")
    assert home.planned_visits[0]["minutes"] == 28
    assert home.engine.queries.get_matched_planned_visit(home.visits[1]) is None
    assert "reassigned" not in home.event_types


def test_planned_visit_that_runs_into_other_company_ends_at_door():
    home = CalendarHarness("9:00-9:30")
    home.arrive("9:00")
    home.open_door("9:22")
    home.open_door("9:35")
    home.leave("12:00")
    home.advance_to("12:30")
    (planned_visit,) = home.planned_visits
    assert home.published_types == ["seen"]
    assert (planned_visit["minutes"], planned_visit["visit_end"][11:16]) == (35, "12:00")


@pytest.mark.parametrize("arrival", ["8:41", "9:05", "9:20"])
def test_stay_of_hours_without_departure_is_not_kept(arrival):
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit(f"{arrival}-12:00")
    home.arrive(arrival)
    home.leave("12:00")
    home.advance_to("12:30")
    assert home.published_types == ["unsure"]
    assert home.outcomes == ["company_already_there"]
    assert "reassigned" not in home.event_types
    home.restart()
    home.override(OverrideType.THIS_VISIT)
    assert (home.outcomes, home.planned_visits[0]["minutes"]) == (["seen"], 30)


@pytest.mark.parametrize(("departure", "outcome"), [("10:27", "late"), ("12:00", "unsure")])
def test_doubtful_late_arrival_is_decided_by_its_duration(departure, outcome):
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit(f"9:55-{departure}")
    home.arrive("9:55")
    home.leave(departure)
    home.advance_to("12:30")
    assert home.published_types == ["overdue", "arrived", outcome]


@pytest.mark.parametrize(
    ("logit", "outcome", "start"), [(1.0, "seen", "08:57"), (-3.0, "late", "09:40")]
)
def test_later_visitor_does_not_replace_carer_who_was_not_logged(logit, outcome, start):
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit("8:57-9:22", logit)
    home.set_logit("9:40-10:10")
    home.open_door("8:57")
    home.open_door("9:22")
    home.arrive("9:40")
    home.leave("10:10")
    home.advance_to("11:00")
    assert home.published_types == [outcome]
    assert home.planned_visits[0]["start"][11:16] == start


@pytest.mark.parametrize(
    ("logit", "outcome"), [(1.0, "seen"), (-0.7, "weak_evidence"), (-4.0, "not_seen")]
)
def test_door_pair_is_classified_by_motion_in_between(logit, outcome):
    assert create_home_with_door_pair(logit).outcomes == [outcome]


def test_visit_by_door_has_times_and_probability_but_no_logged_visit():
    home = create_home_with_door_pair(1.0)
    (event,) = home.published
    assert (event["by_door"], event["minutes"], event["visit_id"]) == (True, 25, None)
    assert event["probability"] > 0.95
    assert "The door opened at 09:02 and at 09:27" in event["message"]
    totals = build_todays_report(home)["totals"]
    assert totals["seen_minutes"] == totals["by_door_minutes"] == 25
    home.restart()
    assert home.planned_visits[0]["message"] == event["message"]


@pytest.mark.parametrize("minutes", [3, 8])
def test_visit_with_door_open_throughout_is_kept(minutes):
    home = CalendarHarness("9:00-9:15", has_motion_model=True)
    home.set_logit(f"9:00-9:0{minutes}")
    home.advance_to("8:59")
    for time, is_open in ((parse_time("9:00"), True), (parse_time(f"9:0{minutes}"), False)):
        home.advance_to(time - 1)
        home.engine.process_changes([(time, "door", is_open), (time, "hall", is_open)], home.now)
    home.advance_to("10:30")
    (event,) = home.published
    assert (event["outcome"], event["by_door"], event["minutes"]) == ("short", True, minutes)


def test_weak_evidence_reports_door_times():
    (event,) = create_home_with_door_pair(-0.7).published
    assert 0.17 < event["probability"] < 0.8
    assert (event["door_stay"]["minutes"], event["minutes"]) == (25, None)
    assert [time[11:16] for time in event["door_times"]] == ["09:02", "09:27"]


def test_missed_visit_reports_last_opening():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.advance_to("10:30")
    assert home.published_types == ["overdue", "not_seen"]
    event = home.published[-1]
    assert (event["door_opened"], event["last_opening"][11:16]) == (False, "08:05")
    assert event["probability"] < 0.05


def test_single_opening_delays_overdue_but_is_not_visit():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.open_door("9:00")
    home.advance_to("10:30")
    assert home.published_types == ["not_seen"]


def test_door_pair_alone_is_not_kept_without_motion_model():
    home = CalendarHarness("9:00-9:30")
    home.open_door("9:02")
    home.open_door("9:27")
    home.advance_to("10:30")
    assert home.outcomes == ["weak_evidence"]


@pytest.mark.parametrize("openings", [[], ["9:01", "9:28"]])
def test_empty_home_is_neither_missed_nor_kept(openings):
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit("9:00-9:28", 0.0)
    for clock_time in openings:
        home.open_door(clock_time)
    home.advance_to("9:29")
    home.set_empty("9:00-9:28")
    home.advance_to("10:30")
    assert (home.published_types, home.outcomes) == (["unsure"], ["resident_out"])
    assert home.published[0]["nobody_home"]


def test_logged_visit_without_evidence_is_unsure_until_confirmed():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.detect_visit("9:00-9:30")
    home.advance_to("10:30")
    assert home.outcomes == ["weak_evidence"]
    home.call_editor("confirm", home.visits[0].id)
    assert (home.published[-1]["outcome"], home.published[-1]["by_hand"]) == ("seen", False)


def test_sensors_without_any_state_change_give_unsure():
    home = CalendarHarness("9:00-9:30")
    home.advance_to("8:50")
    home.has_motion = False
    home.advance_to("10:30")
    assert (home.published_types, home.outcomes) == (["unsure"], ["rooms_not_watched"])


def test_unavailable_room_gives_unsure():
    home = CalendarHarness("9:00-9:30")
    home.engine.process_changes([(home.now, "living", None)], home.now)
    home.has_motion = False
    home.advance_to("10:30")
    assert home.outcomes == ["rooms_not_watched"]


@pytest.mark.slow
def test_door_that_has_been_silent_for_days_gives_unsure():
    home = CalendarHarness("57:00-57:30")
    home.advance_to("58:30")
    assert home.outcomes == ["door_not_watched"]
    assert home.planned_visits[0]["door_opened"] is None


@pytest.mark.slow
@pytest.mark.parametrize(("faults", "outcome"), [(0, "not_seen"), (1, "door_not_watched")])
def test_door_that_is_reported_dead_later_turns_not_seen_into_unsure(faults, outcome):
    home = CalendarHarness("9:00-9:30")
    home.advance_to("31:00")
    fault = Fault(FaultKind.SILENT, "door", parse_time("8:05"))
    with patch.object(Preprocessor, "get_faults", return_value=[fault] * faults):
        home.advance_to("35:00")
    assert home.published_types == ["overdue", "not_seen", *["changed"] * faults]
    assert home.outcomes == [outcome]


def test_visit_that_pause_cuts_short_is_no_data():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.arrive("9:00")
    home.advance_to("9:05")
    home.engine.pause(home.now)
    home.advance_to("10:30")
    assert home.published_types == ["no_data"]


@pytest.mark.parametrize(
    ("openings", "outcome"), [(["11:46", "11:57"], "company_already_there"), ([], "not_seen")]
)
def test_carer_logged_as_part_of_earlier_visit_is_not_reported_missing(openings, outcome):
    home = CalendarHarness("12:00-12:15")
    home.arrive("10:41")
    for clock_time in openings:
        home.open_door(clock_time)
    home.advance_to("12:05")
    home.candidates = (VisitCandidate(parse_time("10:41"), parse_time("12:05"), True),)
    home.advance_to("13:30")
    assert home.outcomes == [outcome]


def test_visit_that_began_before_window_never_matches():
    home = CalendarHarness("11:00-11:15")
    home.detect_visit("10:05-11:58")
    assert (home.published_types, home.outcomes) == (["unsure"], ["company_already_there"])


def test_late_visit_matches_only_latest_missed_planned_visit():
    home = CalendarHarness("9:00-9:30", "10:45-11:15")
    home.open_door("10:50")
    home.open_door("11:15")
    home.detect_visit("12:20-12:50")
    home.advance_to("13:30")
    assert home.outcomes == ["not_seen", "weak_evidence"]


@pytest.mark.parametrize(
    ("openings", "is_estimated"), [(["9:00", "9:12"], False), (["9:00"], True), (["9:12"], True)]
)
def test_minutes_without_door_events_at_both_ends_are_estimated(openings, is_estimated):
    home = CalendarHarness("9:00-9:30")
    for clock_time in openings:
        home.open_door(clock_time)
    home.advance_to("9:14")
    home.set_candidates("9:00-9:12")
    home.advance_to("10:30")
    report = build_todays_report(home)
    assert report["totals"]["estimated_minutes"] == 12 * is_estimated
    assert (
        "times are estimated" in render_html(report, MessageCatalog.for_language("en"), "", "")
    ) is is_estimated
    home.call_editor("add", parse_time("9:03"), parse_time("9:20"), home.visits[0].id)
    assert not home.planned_visits[0]["estimated"]


@pytest.mark.parametrize(("openings", "expected"), [(["9:20"], ["09:20"]), (["9:20", "9:22"], [])])
def test_door_between_omits_step_outside(openings, expected):
    home = CalendarHarness("9:00-9:45")
    home.arrive("9:00")
    for clock_time in openings:
        home.open_door(clock_time)
    home.leave("9:50")
    home.advance_to("10:30")
    assert [time[11:16] for time in home.planned_visits[0]["door_between"]] == expected


def test_short_visit_without_door_events_has_unknown_length():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.engine.process_changes([(home.now, "door", None)], home.now)
    home.set_logit("9:00-9:20", 4.0)
    home.advance_to("9:14")
    home.candidates = (VisitCandidate(parse_time("9:00"), parse_time("9:12")),)
    home.advance_to("10:30")
    assert (home.published_types, home.outcomes) == (["unsure"], ["length_unknown"])
    home.call_editor("confirm", home.visits[0].id)
    assert home.outcomes == ["short"]


def test_all_day_event_matches_first_visit_of_full_length():
    home = CalendarHarness(
        Tolerances().create_planned_visit(
            "care", parse_time("0:00"), parse_time("24:00"), "Cleaner", all_day=True
        )
    )
    for visit in ("9:00-9:05", "11:00-13:00", "15:00-16:00"):
        home.detect_visit(visit)
    assert [(event["type"], event["minutes"]) for event in home.published] == [("seen", 120)]


@pytest.mark.slow
def test_recurring_visit_learns_its_usual_delay_and_duration():
    """The carer always comes 50 minutes into the hour and stays for 6 minutes."""
    home = CalendarHarness(*(f"{9 + 24 * day}:00-{9 + 24 * day}:30" for day in range(5)))
    home.logit_intervals = []
    for day in range(5):
        hour = 9 + 24 * day
        home.set_logit(f"{hour}:50-{hour}:56", 4.0 if day in (1, 2, 3) else 1.0)
        home.open_door(f"{hour}:50")
        home.open_door(f"{hour}:56")
        home.advance_to(f"{hour + 1}:30")
        if day < 4:
            home.override(OverrideType.CAME, day)
    first, *_, last = home.planned_visits
    assert first["first_outcome"] != "short"
    assert (last["outcome"], last["by_hand"]) == ("short", False)


def test_this_visit_moves_visit_to_another_planned_visit_until_undone():
    home = CalendarHarness("9:00-9:30", "14:00-14:30")
    home.detect_visit("14:00-14:30")
    home.advance_to("15:30")
    override = home.override(OverrideType.THIS_VISIT, visit_id=home.visits[0].id)
    assert home.outcomes == ["late", "company_already_there"]
    assert home.planned_visits[0]["by_hand"]
    home.restart()
    home.call_editor("undo", override.id)
    assert home.outcomes == ["not_seen", "seen"]


def test_impossible_overrides_are_rejected():
    home = CalendarHarness("9:00-9:30", "34:00-34:30")
    home.detect_visit("9:00-9:30")
    home.advance_to("10:40")
    with pytest.raises(CorrectionError, match="call_in_the_future"):
        home.override(OverrideType.CAME, 1)
    with pytest.raises(CorrectionError, match="visit_too_far"):
        home.override(OverrideType.THIS_VISIT, 1, visit_id=home.visits[0].id)


def test_did_not_come_makes_visit_other_company():
    home = CalendarHarness("9:00-9:30")
    home.detect_visit("9:00-9:30")
    home.advance_to("10:30")
    home.override(OverrideType.DID_NOT_COME)
    message = home.published[-1]["message"]
    assert message.startswith("Care (09:00): Entered by hand: they did not come.")
    assert (
        home.engine.queries.compute_totals(parse_time("8:00"), home.now, home.now).unplanned.seconds
        == 30 * MINUTE
    )


def test_came_keeps_matched_visit():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.detect_visit("9:00-9:30")
    home.advance_to("10:30")
    home.override(OverrideType.CAME)
    (listed,) = build_todays_report(home)["calls"]
    assert (listed["outcome"], listed["by_hand"]) == ("seen", True)
    assert (listed["visit_id"], listed["minutes"]) == (home.visits[0].id, 30)


def test_came_adopts_door_times_until_undone():
    home = create_home_with_door_pair(-0.7)
    before = home.planned_visits
    override = home.override(OverrideType.CAME)
    event = home.published[-1]
    assert (event["outcome"], event["by_hand"], event["minutes"]) == ("seen", True, 25)
    assert home.labels.visitor == ((parse_time("9:02"), parse_time("9:27")),)
    home.call_editor("undo", override.id)
    assert home.planned_visits == before
    assert home.labels.visitor == ()


def test_detector_receives_planned_times():
    home = CalendarHarness("9:00-9:30")
    assert home.labels.planned == ((parse_time("8:45"), parse_time("9:45")),)


@pytest.mark.parametrize("has_motion_model", [False, True])
def test_rejected_visit_gives_not_seen_by_hand_until_restored(has_motion_model):
    home = CalendarHarness("9:00-9:30", has_motion_model=has_motion_model)
    if has_motion_model:
        home.set_logit("9:00-9:30")
    home.arrive("9:00")
    home.leave("9:30")
    home.advance_to("10:30")
    visit_id = home.visits[0].id
    home.call_editor("reject", visit_id)
    assert home.published[-1]["message"].startswith("Care (09:00): Corrected by hand")
    (listed,) = build_todays_report(home)["calls"]
    assert (listed["outcome"], listed["first_outcome"]) == ("not_seen", "seen")
    assert [change["kind"] for change in listed["changes"]] == ["reject"]
    home.call_editor("restore", visit_id)
    assert home.outcomes == ["seen"]


def test_rejecting_earlier_visit_does_not_make_unsure_visit_missed():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit("9:00-9:30")
    home.detect_visit("8:10-8:35")
    home.advance_to("10:30")
    home.call_editor("reject", home.visits[0].id)
    assert home.outcomes == ["weak_evidence"]


def test_report_page_states_basis_of_each_outcome():
    home = CalendarHarness("9:00-9:30", "13:00-13:30", "15:00-15:30", "18:00-18:30")
    home.detect_visit("11:00-11:30")
    home.detect_visit("13:00-16:00")
    home.advance_to("19:30")
    home.call_editor("undo", home.override(OverrideType.CAME, 3).id)
    page = render_html(build_todays_report(home), MessageCatalog.for_language("en"), "Flat", "UTC")
    late, long, masked, missed = page.split("Care<")[1:]
    assert "or somebody else.\nFirst reported as “Not seen”." in late
    assert "30 min count for this planned visit" in long
    assert long.count("<time>13:00</time>\N{EN DASH}<time>13:30</time>") == 2
    assert "Another visit was going on" in masked
    assert "they came (undone, " in missed
    assert "The rest of a visit that began as a planned visit." in missed


def test_report_lists_unprocessed_time_as_gap():
    home = CalendarHarness("10:00-10:45")
    home.advance_to("9:00")
    report = build_report(
        home.serializer, (parse_time("8:30"), parse_time("12:00")), parse_time("12:00")
    )
    format_time = home.serializer.format_time
    assert report["gaps"] == [
        {"start": format_time(parse_time("9:00")), "end": format_time(parse_time("12:00"))}
    ]
    assert report["totals"]["watched_share"] == round(30 / 210, 3)


@pytest.mark.slow
def test_real_detector_neither_covers_up_nor_blames_in_demo_month():
    """The first nine days include a family that arrives at the time of a missed visit."""
    story, planned = simulate_care_month(1)
    recording = story.recording
    plans = [(planned_visit.start, planned_visit.end) for planned_visit in planned]
    result = replay(recording.layout, recording.changes, until=START + 9 * DAY, plans=plans)
    outcomes = {
        datetime.fromisoformat(planned_visit["planned_start"]).timestamp(): planned_visit["outcome"]
        for planned_visit in result.planned_visits
    }
    decided = [
        planned_visit for planned_visit in planned if START <= planned_visit.start < result.end
    ]
    assert {
        outcomes[planned_visit.start] for planned_visit in decided if not planned_visit.visit
    } == {"not_seen", "unsure"}
    assert "not_seen" not in {
        outcomes[planned_visit.start] for planned_visit in decided if planned_visit.visit
    }
