"""Tests how questions are stored, answered, closed and erased."""

import pytest

from tests.engine.harness import EngineHarness, parse_intervals, parse_time
from visitor_detection.engine.detectors.base import Question
from visitor_detection.engine.units import DAY
from visitor_detection.engine.visits.corrections import CorrectionError, CorrectionType
from visitor_detection.engine.visits.questions import QuestionAnswer

INTERVAL = parse_intervals("9:00-9:30")[0]


def create_harness(*candidates):
    """Return a harness at 11:00 that has logged `candidates` and asks about `INTERVAL`."""
    harness = EngineHarness()
    harness.advance_to("10:58")
    harness.questions = (Question(*INTERVAL, harness.now),)
    harness.set_candidates(*candidates)
    harness.advance_to("11:00")
    return harness


def get_open_intervals(harness):
    questions = harness.engine.queries.get_open_questions(harness.now)
    return [(question.start, question.end) for question in questions]


def answer_question(harness, answer):
    (question,) = harness.engine.queries.get_questions()
    harness.call_editor("answer_question", question.id, QuestionAnswer(answer))
    return harness.engine.queries.get_answer(question)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("candidates", "answer", "expected_kind", "expected_visits"),
    [
        (["9:02-9:30"], "yes", "confirm", ["9:02-9:30"]),
        ([], "yes", "add", ["9:00-9:30"]),
        (["9:05-9:12"], "yes", "add", ["9:00-9:30"]),
        (["9:02-9:30"], "no", "reject", []),
        (["9:00-10:30"], "no", "alone", ["9:30-10:30"]),
        ([], "no", "alone", []),
        (["9:02-9:30"], "dont_know", "dont_know", ["9:02-9:30"]),
    ],
)
def test_answer_is_one_correction_that_can_be_undone(
    candidates, answer, expected_kind, expected_visits
):
    harness = create_harness(*candidates)
    correction = answer_question(harness, answer)
    assert correction.kind is CorrectionType(expected_kind)
    assert harness.engine.queries.get_corrections() == [correction]
    assert harness.visit_times == parse_intervals(*expected_visits)
    assert bool(harness.labels.visitor) is (answer == "yes")
    assert bool(harness.labels.alone) is (answer == "no")
    harness.restart()
    assert get_open_intervals(harness) == []

    harness.call_editor("undo", correction.id)
    assert get_open_intervals(harness) == [INTERVAL]
    assert harness.visit_times == parse_intervals(*candidates)
    assert harness.labels.visitor == harness.labels.alone == ()


def test_yes_leaves_overlapping_added_visit_intact():
    harness = create_harness()
    harness.call_editor("add", *parse_intervals("8:30-9:05")[0])
    assert get_open_intervals(harness) == [INTERVAL]
    answer_question(harness, "yes")
    assert harness.visit_times == parse_intervals("8:30-9:05", "9:05-9:30")
    assert get_open_intervals(harness) == []


def test_covering_correction_closes_question_but_name_does_not():
    harness = create_harness("9:00-9:30")
    harness.call_editor("set_texts", harness.visits[0].id, "Nurse", None)
    assert get_open_intervals(harness) == [INTERVAL]
    harness.call_editor("confirm", harness.visits[0].id)
    assert get_open_intervals(harness) == []
    with pytest.raises(CorrectionError, match="already_answered"):
        answer_question(harness, "no")
    with pytest.raises(CorrectionError, match="unknown_question"):
        harness.call_editor("answer_question", "q1", QuestionAnswer.YES)


def test_question_survives_restart_and_expires_after_one_week():
    harness = create_harness()
    harness.questions = ()
    harness.restart()
    harness.advance_to("11:05")
    assert get_open_intervals(harness) == [INTERVAL]
    assert harness.engine.queries.get_open_questions(harness.now + 7 * DAY) == []


def test_erased_question_is_not_stored_again():
    harness = create_harness()
    harness.engine.erase_range(parse_time("9:20"), parse_time("10:00"), harness.now)
    harness.restart()
    harness.advance_to("11:05")
    assert harness.engine.serialize_log()["questions"] == {}


@pytest.mark.parametrize("is_reported", [False, True])
@pytest.mark.parametrize("start", ["8:40", "9:10"])
def test_new_start_keeps_visit_ongoing(is_reported, start):
    harness = EngineHarness()
    harness.advance_to("9:20")
    harness.set_candidates("9:00-")
    if is_reported:
        harness.call_editor("report_visitor")
    harness.call_editor("set_start", harness.visits[0].id, parse_time(start))
    harness.restart()
    assert harness.visit_times == parse_intervals(f"{start}-")
    harness.advance_to("10:00")
    harness.set_candidates("9:00-9:50")
    assert harness.visit_times == parse_intervals(f"{start}-9:50")
    assert harness.engine.queries.has_user_times(harness.visits[0])
    with pytest.raises(CorrectionError, match="end_needed"):
        harness.call_editor("set_start", harness.visits[0].id, parse_time("9:00"))


def test_new_start_rejects_future_and_overlap():
    harness = EngineHarness()
    harness.advance_to("9:20")
    harness.call_editor("add", *parse_intervals("8:10-8:30")[0])
    harness.call_editor("report_visitor")
    for start, error in (("9:40", "in_the_future"), ("8:20", "overlaps_correction")):
        with pytest.raises(CorrectionError, match=error):
            harness.call_editor("set_start", harness.visits[-1].id, parse_time(start))


def test_undone_addition_can_be_restored_with_its_texts():
    harness = create_harness()
    queries = harness.engine.queries
    visit = harness.call_editor("add", *INTERVAL)
    visit = harness.call_editor("set_texts", visit.id, "Nurse", "Took blood")
    harness.call_editor("undo", queries.get_corrections()[0].id)
    assert (harness.visits, queries.get_undone_additions()) == ([], [visit])
    harness.call_editor("restore", visit.id)
    assert (harness.visits, queries.get_undone_additions()) == ([visit], [])
