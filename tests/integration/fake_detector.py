"""A fake detector whose output is set by the test."""

from custom_components.visitor_detection.engine.detectors.base import (
    DetectorResult,
    FrameDetector,
    Labels,
    Occupancy,
    VisitCandidate,
)
from custom_components.visitor_detection.engine.reasons import Reason, ReasonCode

REASON = Reason(ReasonCode.DOOR_AT_START)


class FakeDetector(FrameDetector):
    """Returns whatever the test assigns to its attributes, and records its input."""

    training_status = None
    reports_occupancy = True

    def __init__(self):
        self.candidates = ()
        self.absences = ()
        self.segments = ()
        """Returned once."""
        self.questions = ()
        self.since = 0.0
        self.present = None
        """False makes the end of the ongoing candidate provisional."""
        self.probability = None
        self.labels = Labels()
        self.frames = []

    def set_candidates(self, *intervals, **details):
        details = {"door_confirmed": True, "confidence": 0.9, "reasons": (REASON,)} | details
        self.candidates = tuple(VisitCandidate(start, end, **details) for start, end in intervals)

    def process_frame(self, frame):
        self.frames.append(frame)
        is_ongoing = bool(self.candidates) and self.candidates[-1].end is None
        present = is_ongoing and self.present is not False
        occupancy = Occupancy.COMPANY if present else Occupancy.ALONE
        segments = self.segments
        self.segments = ()
        return DetectorResult(
            self.since,
            self.candidates,
            present,
            occupancy if self.reports_occupancy else None,
            0.9 * present if self.probability is None else self.probability,
            self.absences,
            segments,
            self.questions,
        )

    def set_labels(self, labels):
        self.labels = labels

    def erase_range(self, start, end):
        pass

    def serialize(self):
        return {}

    def restore(self, stored):
        pass
