"""Questions that ask the user whether a visitor was present in an interval.

A question has no state of its own. It is open until corrections cover it, so undoing an answer
opens it again.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from ..intervals import clip_intervals, merge_intervals, sum_durations
from ..serialization import Record
from ..units import DAY, Interval
from .corrections import Correction, CorrectionType

QUESTION_LIFETIME = 7 * DAY
"""Seconds after `asked_at` for which a question is offered."""


class QuestionAnswer(StrEnum):
    """The answer to "Was someone there?"."""

    YES = "yes"
    NO = "no"
    DONT_KNOW = "dont_know"


@dataclass(frozen=True)
class QuestionRecord(Record):
    """A stored question about the interval from `start` to `end`."""

    start: float
    end: float
    asked_at: float

    @property
    def id(self) -> str:
        """The id, which is unique because stored questions do not overlap."""
        return f"q{int(self.start)}"


def is_covered(interval: Interval, covering: Iterable[Interval]) -> bool:
    """Return whether the union of `covering` includes at least half of `interval`."""
    start, end = interval
    overlaps = clip_intervals(merge_intervals(list(covering)), start, end)
    return sum_durations(overlaps) >= (end - start) / 2


def find_answer(question: QuestionRecord, corrections: Iterable[Correction]) -> Correction | None:
    """Return the correction that closed `question`, or None if it is open.

    `corrections` must be in creation order.
    """
    intervals = []
    for correction in corrections:
        interval = _get_labelled_interval(correction)
        if interval and interval[0] < question.end and question.start < interval[1]:
            intervals.append(interval)
            if is_covered((question.start, question.end), intervals):
                return correction
    return None


def _get_labelled_interval(correction: Correction) -> Interval | None:
    """Return the interval for which `correction` states whether a visitor was present."""
    if correction.undone or correction.kind in (CorrectionType.NAME, CorrectionType.ALONE_NOW):
        return None
    if correction.start is not None:
        return correction.start, correction.end or correction.created.time
    if (reference := correction.detection_ref) is None:
        return None
    return (reference.start, reference.end or correction.created.time)
