"""The effect of corrections, outages and detector revisions on the visit log."""

from unittest.mock import patch

import pytest

from tests.engine.harness import REASONS, EngineHarness, parse_intervals, parse_time
from visitor_detection.engine.editor import VisitEditor
from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.units import HOUR, MINUTE
from visitor_detection.engine.visits.corrections import CorrectionError


@pytest.fixture
def harness():
    return EngineHarness()


@pytest.fixture
def departed_visit_id(harness: EngineHarness):
    """A visit from 9:00 to 9:46, which the detector still reports as ongoing at 9:50."""
    harness.open_door("9:00")
    harness.advance_to("9:10")
    harness.set_candidates("9:00-")
    harness.open_door("9:46")
    harness.advance_to("9:50")
    return harness.visits[0].id


@pytest.mark.slow
@pytest.mark.parametrize("candidates", [["9:00-9:46"], []])
@pytest.mark.parametrize("method_names", [["confirm"], ["reject", "restore"]])
def test_correction_just_after_departure_ends_visit_at_door(
    harness: EngineHarness, departed_visit_id, method_names, candidates
):
    harness.call_editor(method_names[0], departed_visit_id)
    harness.set_candidates(*candidates)
    harness.open_door("11:00")
    harness.advance_to("11:40")
    harness.set_candidates(*candidates, "11:00-11:30")
    for method_name in method_names[1:]:
        harness.call_editor(method_name, departed_visit_id)
    harness.advance_to("13:00")
    assert harness.visit_times == parse_intervals("9:00-9:46", "11:00-11:30")
    first = harness.visits[0]
    assert (first.id, first.confidence, first.reasons) == (departed_visit_id, 0.9, REASONS)


def test_restored_visit_survives_detector_that_dropped_it(harness: EngineHarness):
    harness.advance_to("10:00")
    harness.set_candidates("9:00-9:54")
    (visit,) = harness.visits
    harness.call_editor("reject", visit.id)
    harness.set_candidates()
    assert (harness.visits, harness.engine.queries.get_restorable_visits()) == ([], [visit])
    harness.call_editor("restore", visit.id)
    harness.advance_to("12:00")
    assert (harness.visits, harness.labels.alone) == ([visit], ())
    with pytest.raises(CorrectionError, match="not_rejected"):
        harness.call_editor("restore", visit.id)


@pytest.mark.slow
@pytest.mark.parametrize("correction", ["retime", "reject"])
def test_covered_visits_return_when_added_visit_is_moved_or_rejected(
    harness: EngineHarness, correction
):
    harness.advance_to("22:00")
    harness.set_candidates(*(f"{hour}:10-{hour}:40" for hour in range(8, 21)))
    detected = harness.visits
    with pytest.raises(CorrectionError, match="covers_several"):
        harness.call_editor("add", parse_time("8:00"), parse_time("21:30"))
    added = harness.call_editor("add", parse_time("8:00"), parse_time("21:30"), cover_several=True)
    harness.set_candidates()
    assert harness.visits == [added]
    if correction == "retime":
        harness.call_editor("add", parse_time("21:00"), parse_time("21:30"), added.id)
    else:
        harness.call_editor("reject", added.id)
    assert (harness.visits[:13], harness.labels.alone) == (detected, ())
    assert "retracted" not in harness.event_types


@pytest.mark.slow
def test_add_beside_detected_visit_keeps_both(harness: EngineHarness):
    harness.advance_to("20:00")
    harness.set_candidates("17:59-19:33")
    harness.call_editor("add", parse_time("17:45"), parse_time("18:00"))
    assert harness.visit_times == parse_intervals("17:45-18:00", "18:00-19:33")
    assert [(visit.source, visit.reasons) for visit in harness.visits] == [
        ("added", ()),
        ("detected", REASONS),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("times", "reasons", "door_confirmed"),
    [
        ("9:00-10:00", REASONS, True),
        ("9:00-9:30", (Reason(ReasonCode.DOOR_AT_START),), False),
        ("8:30-10:30", REASONS[:1], False),
        ("11:00-11:30", (), False),
    ],
)
def test_retime_keeps_only_valid_evidence(harness: EngineHarness, times, reasons, door_confirmed):
    harness.advance_to("12:00")
    harness.set_candidates("9:00-10:00")
    visit = harness.call_editor("add", *parse_intervals(times)[0], harness.visits[0].id)
    assert (visit.reasons, visit.door_confirmed, harness.visit_times) == (
        reasons,
        door_confirmed,
        parse_intervals(times),
    )


def test_report_starts_at_arrival_and_ends_at_door(harness: EngineHarness):
    harness.open_door("9:00")
    harness.advance_to("9:40")
    harness.call_editor("report_visitor")
    harness.open_door("11:00")
    harness.advance_to("11:10")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("9:00-11:00"),
        ["started", "ended"],
    )


def test_report_does_not_start_at_return_of_resident(harness: EngineHarness):
    harness.open_door("9:00")
    harness.absences = tuple(parse_intervals("8:10-9:00"))
    harness.advance_to("9:40")
    harness.call_editor("report_visitor")
    assert harness.visit_times == [(harness.now, None)]


@pytest.mark.slow
@pytest.mark.parametrize(("arrival", "minutes"), [("9:20", 20), ("12:00", 31)])
def test_report_without_arrival_does_not_absorb_next_visit(
    harness: EngineHarness, arrival, minutes
):
    harness.advance_to("9:00")
    harness.call_editor("report_visitor")
    harness.open_door(arrival)
    harness.set_candidates(f"{arrival}-")
    harness.advance_to("13:00")
    harness.set_candidates(f"{arrival}-12:45")
    reported, detected = harness.visits
    assert round((reported.end - reported.start) / MINUTE) == minutes
    assert (detected.start, detected.end, detected.source) == (
        parse_time(arrival),
        parse_time("12:45"),
        "detected",
    )


def test_report_ends_with_detection_despite_earlier_opening(harness: EngineHarness):
    harness.open_door("9:00")
    harness.call_editor("report_visitor")
    harness.set_candidates("9:00-")
    harness.open_door("9:30")
    harness.open_door("10:30")
    harness.set_candidates("9:00-10:30")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("9:00-10:30"),
        ["started", "ended"],
    )


@pytest.mark.slow
def test_report_times_out(harness: EngineHarness):
    harness.open_door("9:00")
    harness.call_editor("report_visitor")
    harness.advance_to("23:00")
    assert harness.visit_times == parse_intervals("9:00-21:02")


def test_double_tap_leaves_no_visit(harness: EngineHarness):
    harness.open_door("9:00")
    harness.advance_to("9:30")
    harness.call_editor("report_visitor")
    harness.now += 1
    harness.call_editor("report_alone")
    assert (harness.visits, harness.event_types) == ([], ["started", "retracted"])


@pytest.mark.parametrize("detected", [True, False])
def test_report_after_alone_now_continues_same_visit(harness: EngineHarness, detected):
    harness.open_door("9:00")
    if detected:
        harness.set_candidates("9:00-")
    else:
        harness.call_editor("report_visitor")
    harness.advance_to("9:30")
    harness.call_editor("report_alone")
    harness.advance_to("9:33")
    harness.call_editor("report_visitor")
    harness.open_door("10:00")
    harness.set_candidates(*["9:00-10:00"] * detected)
    harness.advance_to("10:30")
    assert harness.visit_times == parse_intervals("9:00-10:00")
    assert len({event.visit.id for event in harness.events}) == 1
    assert harness.event_types == ["started", "ended"] * 2


def test_provisional_end_allows_visit_to_resume(harness: EngineHarness, departed_visit_id):
    harness.present = False
    harness.advance_to("9:52")
    assert (harness.engine.visitor_present, harness.visit_times) == (
        False,
        parse_intervals("9:00-9:46"),
    )
    harness.present = True
    harness.advance_to("9:55")
    assert (harness.engine.visitor_present, harness.visit_times) == (True, parse_intervals("9:00-"))
    harness.advance_to("10:30")
    harness.set_candidates("9:00-10:20")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("9:00-10:20"),
        ["started", "ended"],
    )


def get_event_ids(harness: EngineHarness):
    return [event.visit.id for event in harness.events]


def test_visit_resumes_silently_if_door_stayed_closed(harness: EngineHarness, departed_visit_id):
    harness.set_candidates("9:00-9:46")
    harness.advance_to("10:30")
    harness.set_candidates("9:00-")
    harness.call_editor("set_texts", departed_visit_id, "Anna", None)
    assert (harness.engine.visitor_present, harness.visit_times) == (True, parse_intervals("9:00-"))
    harness.open_door("11:00")
    harness.set_candidates("9:00-11:00")
    harness.advance_to("12:00")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("9:00-11:00"),
        ["started", "ended", "updated"],
    )
    assert get_event_ids(harness) == [departed_visit_id] * 3


def test_visit_does_not_resume_after_door_opened(harness: EngineHarness, departed_visit_id):
    harness.set_candidates("9:00-9:46")
    harness.open_door("10:30")
    harness.set_candidates("9:00-")
    assert harness.visit_times == parse_intervals("9:00-9:46", "10:30-")
    harness.advance_to("11:10")
    harness.set_candidates("9:00-11:00")
    assert harness.visit_times == parse_intervals("9:00-10:30", "10:30-11:00")
    assert harness.event_types == ["started", "ended"] * 2
    assert get_event_ids(harness) == [departed_visit_id] * 2 + [harness.visits[1].id] * 2


@pytest.mark.slow
@pytest.mark.parametrize("confirmed", [False, True])
def test_temporary_merge_keeps_both_ids(harness: EngineHarness, confirmed):
    harness.advance_to("17:50")
    harness.set_candidates("12:21-17:41")
    harness.advance_to("18:10")
    harness.set_candidates("12:21-17:41", "18:02-")
    first, second = harness.visits
    if confirmed:
        harness.call_editor("confirm", second.id)
    harness.set_candidates("12:21-")
    assert harness.visit_times == parse_intervals("12:21-17:41", "18:02-")
    harness.advance_to("19:10")
    harness.set_candidates("12:21-17:41", "18:02-19:06")
    harness.advance_to("21:00")
    assert harness.visit_times == parse_intervals("12:21-17:41", "18:02-19:06")
    assert [visit.id for visit in harness.visits] == [first.id, second.id]
    assert harness.event_types == ["started", "ended"] * 2
    assert get_event_ids(harness) == [first.id, first.id, second.id, second.id]


@pytest.mark.slow
def test_split_leaves_id_with_time_that_was_first_logged(harness: EngineHarness):
    harness.advance_to("18:10")
    harness.set_candidates("18:02-")
    (visit,) = harness.visits
    harness.set_candidates("12:21-")
    harness.restart()
    harness.set_candidates("12:21-17:41", "18:02-")
    assert harness.visit_times == parse_intervals("12:21-17:41", "18:02-")
    assert harness.visits[1].id == visit.id


@pytest.mark.slow
@pytest.mark.parametrize("interval", ["9:30-11:00", "10:10-10:20", "9:50-10:10"])
def test_add_over_named_visit_is_refused_until_it_is_rejected(harness: EngineHarness, interval):
    harness.advance_to("12:00")
    harness.set_candidates("10:00-10:30")
    named = harness.call_editor("set_texts", harness.visits[0].id, "Nurse", "Dressing changed")
    with pytest.raises(CorrectionError, match="overlaps_correction"):
        harness.call_editor("add", *parse_intervals(interval)[0], cover_several=True)
    assert harness.visits == [named]

    harness.call_editor("reject", named.id)
    added = harness.call_editor("add", *parse_intervals(interval)[0])
    assert (harness.visits, harness.engine.queries.get_restorable_visits()) == ([added], [named])


@pytest.mark.slow
@pytest.mark.parametrize("method_name", ["restore", "undo"])
def test_restore_over_added_visit_is_refused_until_it_is_moved(harness: EngineHarness, method_name):
    harness.advance_to("13:00")
    first = harness.call_editor("add", parse_time("10:00"), parse_time("10:30"))
    harness.call_editor("reject", first.id)
    target_id = (
        first.id if method_name == "restore" else harness.engine.queries.get_corrections()[-1].id
    )
    second = harness.call_editor("add", parse_time("10:00"), parse_time("11:00"))
    with pytest.raises(CorrectionError, match="restore_overlaps"):
        harness.call_editor(method_name, target_id)
    harness.restart()
    assert harness.visits == [second]

    second = harness.call_editor("add", parse_time("10:30"), parse_time("11:00"), second.id)
    harness.call_editor(method_name, target_id)
    assert harness.visits == [first, second]


def test_stored_overlap_gives_same_log_after_restart(harness: EngineHarness):
    """Release 2.0 allowed this restore, so a stored log can contain it."""
    harness.advance_to("13:00")
    first = harness.call_editor("add", parse_time("10:00"), parse_time("10:30"))
    harness.call_editor("reject", first.id)
    harness.call_editor("add", parse_time("10:00"), parse_time("11:00"))
    with patch.object(VisitEditor, "_check_restorable"):
        harness.call_editor("restore", first.id)
    expected = harness.visits
    harness.restart()
    assert (harness.visits, harness.visit_times) == (
        expected,
        parse_intervals("10:00-10:30", "10:30-11:00"),
    )


def test_report_after_forgetting_report_emits_start(harness: EngineHarness):
    harness.advance_to("9:00")
    harness.call_editor("report_visitor")
    harness.advance_to("9:10")
    harness.engine.erase_range(parse_time("8:50"), harness.now, harness.now)
    harness.advance_to("9:20")
    harness.call_editor("report_visitor")
    harness.advance_to("9:25")
    assert harness.event_types == ["started", "retracted", "started"]
    assert harness.events[-1].visit == harness.engine.queries.ongoing_visit


@pytest.mark.slow
@pytest.mark.parametrize(
    ("erased", "kept_indexes", "erased_time"),
    [("18:00-22:00", [0, 1], "21:02"), ("15:00-16:00", [1, 2], "15:48")],
)
@pytest.mark.parametrize("confirmed", [False, True])
def test_forget_erases_one_part_of_split_detection(
    harness: EngineHarness, confirmed, erased, kept_indexes, erased_time
):
    harness.advance_to("22:10")
    harness.set_candidates("15:48-21:02")
    harness.call_editor("add", parse_time("17:00"), parse_time("17:20"))
    for visit in harness.visits:
        harness.call_editor("set_texts", visit.id, f"Visitor at {visit.start}", None)
        if confirmed:
            harness.call_editor("confirm", visit.id)
    expected = [harness.visits[index] for index in kept_indexes]
    harness.engine.erase_range(*parse_intervals(erased)[0], harness.now)
    assert harness.visits == expected
    harness.restart()
    harness.advance_to("22:20")
    assert harness.visits == expected
    tables = harness.engine.serialize_log()
    assert str(parse_time(erased_time)) not in str([tables["detections"], tables["corrections"]])


@pytest.mark.parametrize("later_candidates", [[], ["9:16-"]])
def test_visit_continues_across_short_outage(harness: EngineHarness, later_candidates):
    harness.open_door("9:00")
    harness.set_candidates("9:00-")
    harness.advance_to("9:09")
    harness.set_all_states(None)
    harness.set_candidates("9:00-9:09")
    harness.advance_to("9:13")
    harness.set_all_states(state=False)
    harness.advance_to("9:18")
    harness.set_candidates("9:00-9:09", *later_candidates)
    harness.open_door("9:23")
    harness.set_candidates("9:00-9:09", *["9:16-9:23"] * len(later_candidates))
    harness.advance_to("11:00")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("9:00-9:23"),
        ["started", "ended"],
    )


@pytest.mark.slow
def test_long_visit_can_be_detected_late_and_split(harness: EngineHarness):
    harness.advance_to("20:00")
    harness.set_candidates("9:00-")
    (long_visit,) = harness.visits
    harness.since = parse_time("15:00")
    harness.advance_to("21:00")
    assert (harness.visits, harness.engine.status) == ([long_visit], EngineStatus.MONITORING)
    harness.set_candidates("9:00-16:00", "19:00-")
    assert (harness.visit_times, harness.visits[0].id) == (
        parse_intervals("9:00-16:00", "19:00-"),
        long_visit.id,
    )
    harness.set_candidates("9:00-16:00")
    assert harness.event_types == ["started", "ended", "started", "retracted"]


def test_forget_erases_rest_of_ongoing_visit(harness: EngineHarness):
    harness.open_door("9:00")
    harness.set_candidates("9:00-")
    harness.advance_to("9:30")
    harness.engine.erase_range(parse_time("9:10"), harness.now, harness.now)
    harness.set_candidates("9:31-")
    harness.restart()
    harness.open_door("10:00")
    assert (harness.visits, harness.engine.visitor_present) == ([], None)
    harness.set_candidates("9:31-10:00")
    harness.open_door("11:00")
    harness.set_candidates("9:31-10:00", "11:00-")
    assert harness.visit_times == parse_intervals("11:00-")
    assert [event.visit is None for event in harness.events] == [False, True, False]
    assert harness.engine.queries.get_door_openings(0, harness.now) == [parse_time("11:00")]
    assert harness.engine.queries.get_gaps(parse_time("8:30"), harness.now) == parse_intervals(
        "9:00-10:05"
    )


def test_forget_keeps_visit_moved_out_of_range(harness: EngineHarness):
    harness.advance_to("12:00")
    harness.set_candidates("9:00-10:00")
    moved = harness.call_editor(
        "add", parse_time("11:00"), parse_time("11:30"), harness.visits[0].id
    )
    harness.engine.erase_range(parse_time("8:30"), parse_time("10:30"), harness.now)
    assert [(visit.id, visit.start) for visit in harness.visits] == [
        (moved.id, parse_time("11:00"))
    ]
    assert str(parse_time("9:00")) not in str(harness.engine.serialize_log())


@pytest.mark.slow
def test_days_since_visit_excludes_time_before_monitoring(harness: EngineHarness):
    harness.call_editor("add", harness.now - 241 * HOUR, harness.now - 240 * HOUR)
    harness.advance_to("34:00")
    assert harness.engine.queries.count_days_since_visit(harness.now) == 1


@pytest.mark.slow
def test_report_stays_active_during_long_outage(harness: EngineHarness):
    harness.set_all_states(None)
    harness.advance_to("40:00")
    harness.call_editor("report_visitor")
    report_time = harness.now
    harness.advance_to("41:00")
    assert harness.engine.visitor_present
    harness.advance_to("45:00")
    assert harness.visit_times == [(report_time, report_time + 3 * HOUR)]
