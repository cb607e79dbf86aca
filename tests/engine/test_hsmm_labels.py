"""The automatic detector's questions, and its adaptation to the user's labels."""

from functools import cache
import json

import pytest

from tests.engine.hsmm_harness import (
    LIVING,
    NOON,
    SEEDS,
    START,
    create_trained_engine,
    get_detector_state,
    make_door_crossing,
    make_motion,
    make_one_person,
)
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import AuditInfo

AMBIGUOUS_VISITS = [
    (NOON + (index + 0.5) * HOUR, NOON + (index + 0.5) * HOUR + 12 * MINUTE) for index in range(7)
]


def score_last_ambiguous_visit(answers, *, undo=False):
    """Label the first ambiguous visits with `answers`, and return the last one's probability."""
    changes = make_one_person(NOON, 20)
    for start, end in AMBIGUOUS_VISITS:
        changes += make_door_crossing(start) + make_motion(LIVING, start + 20, 11, period=60)
        changes += make_door_crossing(end) + make_one_person(end, 38)
    engine = create_trained_engine(changes)
    start, end = AMBIGUOUS_VISITS[-1]
    now = start - 20 * MINUTE
    engine.process_changes((), now)
    with engine.open_editor(AuditInfo(now)) as editor:
        for interval, is_visit in zip(AMBIGUOUS_VISITS, answers, strict=False):
            if is_visit:
                editor.add(*interval, cover_several=True)
            else:
                editor.label_alone(*interval)
    engine.process_changes((), now + 5 * MINUTE)
    if undo:
        with engine.open_editor(AuditInfo(now + 5 * MINUTE)) as editor:
            for correction in reversed(list(engine.queries.get_corrections())):
                editor.undo(correction.id)
    engine.process_changes((), end + 30 * MINUTE)
    return max(segment.company for segment in engine.queries.get_probability_segments(start, end))


def test_labels_change_probability_of_similar_visits_at_once():
    unlabelled = score_last_ambiguous_visit([])
    assert score_last_ambiguous_visit([True] * 6) > unlabelled + 0.15
    assert score_last_ambiguous_visit([False] * 6) < unlabelled - 0.15


def test_one_wrong_answer_does_not_reverse_others():
    assert score_last_ambiguous_visit([True] * 5 + [False]) > score_last_ambiguous_visit([]) + 0.1


def test_undoing_labels_removes_their_effect():
    assert score_last_ambiguous_visit([True] * 6, undo=True) == score_last_ambiguous_visit([])


@cache
def collect_questions():
    """Return an engine after 30 days of a resident who often opens the door, and its questions."""
    home = simulate(Scenario(seed=SEEDS[0], days=30, resident="wanderer", sensors="very-slow"))
    engine = Engine(home.layout, DetectionSettings(), START)
    engine.process_changes(home.changes, 0)
    questions = {}
    for day in range(1, 31):
        engine.process_changes((), START + day * DAY)
        questions |= dict.fromkeys(map(tuple, get_detector_state(engine)["questions"]))
    return engine, list(questions)


@pytest.mark.parametrize(("first_day", "last_day", "period"), [(0, 14.5, DAY), (14.5, 30, 7 * DAY)])
@pytest.mark.slow
def test_questions_reach_and_keep_their_quota(first_day, last_day, period):
    _, questions = collect_questions()
    times = [time for _, _, time in questions if first_day < (time - START) / DAY < last_day]
    assert max(sum(time <= other < time + period for other in times) for time in times) == 2


@pytest.mark.slow
def test_questions_are_recent_and_disjoint_and_include_intervals_that_are_not_logged():
    engine, questions = collect_questions()
    assert all(0 < asked_at - end < 3 * DAY for _, end, asked_at in questions)
    bounds = [time for question in sorted(questions) for time in question[:2]]
    assert bounds == sorted(bounds)
    is_logged = {bool(engine.queries.get_visits(start, end)) for start, end, _ in questions}
    assert is_logged == {True, False}


@pytest.mark.slow
def test_erasure_removes_question():
    trained, questions = collect_questions()
    now = START + 30 * DAY
    engine = Engine(trained.layout, DetectionSettings(), now)
    engine.load_model(json.loads(json.dumps(trained.serialize_model())))
    start, end, _ = questions[-1]
    assert str(start) in json.dumps(get_detector_state(engine))
    engine.erase_range(start, end, now)
    assert str(start) not in json.dumps(get_detector_state(engine))
