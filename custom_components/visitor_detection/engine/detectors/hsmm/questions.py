"""Selects the intervals about which the user is asked."""

from collections.abc import Sequence

import numpy as np

from ...units import DAY
from ..base import Labels, Question
from .crf import compute_overlaps
from .tracker import ScoredVisit

QUESTION_RETENTION = 7 * DAY
_MIN_PROBABILITY = 0.05
"""The answer about a visit whose probability is nearer to 0 or 1 would change little."""
_QUESTIONS_PER_PERIOD = 2
_DAILY_PERIOD_DAYS = 14
"""Days of data after which the period of the quota changes from a day to a week."""
MAX_VISIT_AGE = 3 * DAY
"""The user may no longer remember an older visit."""


def select_questions(
    visits: Sequence[ScoredVisit],
    asked: Sequence[Question],
    labels: Labels,
    clock: tuple[float, float],
) -> list[Question]:
    """Return new questions about the `visits` whose probability is nearest to one half.

    `visits` includes those that are too unlikely to be logged. `asked` has the questions of the
    last `QUESTION_RETENTION`. `clock` is the current time, and the seconds of data until then.
    """
    now, observed_seconds = clock
    period = DAY if observed_seconds <= _DAILY_PERIOD_DAYS * DAY else QUESTION_RETENTION
    quota = _QUESTIONS_PER_PERIOD - sum(question.asked_at > now - period for question in asked)
    known = [*labels.visitor, *labels.alone, *((item.start, item.end) for item in asked)]
    intervals = np.array([(visit.start, visit.end) for visit in visits]).reshape(-1, 2)
    is_known = compute_overlaps(intervals, np.array(known).reshape(-1, 2)).any(axis=1)
    uncertain = [
        visit
        for visit, skip in zip(visits, np.asarray(is_known).tolist(), strict=True)
        if not skip and _MIN_PROBABILITY <= visit.probability <= 1 - _MIN_PROBABILITY
    ]
    uncertain.sort(key=lambda visit: abs(visit.probability - 0.5))
    return [Question(visit.start, visit.end, now) for visit in uncertain[: max(quota, 0)]]
