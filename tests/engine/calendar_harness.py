"""An engine harness with calendars, whose planned visits are reviewed every minute."""

from dataclasses import replace

import numpy as np

from tests.engine.harness import EngineHarness, parse_intervals, parse_time
from visitor_detection.engine.detectors.base import (
    FrameEvidence,
    ProbabilitySegment,
    VisitCandidate,
)
from visitor_detection.engine.planned_visits.calendar_sync import CalendarSnapshot
from visitor_detection.engine.planned_visits.models import Tolerances
from visitor_detection.engine.reporting.catalog import MessageCatalog
from visitor_detection.engine.reporting.serializers import RecordSerializer
from visitor_detection.engine.units import DAY, MINUTE

FRAME_DURATION = 2 * MINUTE
ALONE_LOGIT = -1.0
COMPANY_LOGIT = 2.0


def build_event(text, source="care", summary="Care", uid="", **tolerances):
    """Return a calendar event for times such as "9:00-9:30"."""
    return replace(
        Tolerances(**tolerances).create_planned_visit(source, *parse_intervals(text)[0], summary),
        uid=uid,
    )


class CalendarHarness(EngineHarness):
    """The door opens once at 8:05, which proves that it works.

    With `has_motion_model`, the fake detector gives frame evidence as the automatic method does.
    """

    def __init__(self, *events, sources=("care",), has_motion_model=False):
        self.calendar_events = [build_event(e) if isinstance(e, str) else e for e in events]
        self.sources = ()
        self.published = []
        self.snapshot_options = {"has_other_events": True}
        self.logit_intervals = [] if has_motion_model else None
        super().__init__()
        self.set_sources(*sources)
        self.open_door("8:05")

    def get_frame_evidence(self, start, end):
        if self.logit_intervals is None:
            return None
        times = np.arange(start // FRAME_DURATION * FRAME_DURATION, end, FRAME_DURATION)
        logits = np.full(len(times), ALONE_LOGIT)
        for first, last, logit in self.logit_intervals:
            logits[(first <= times) & (times < last)] = logit
        zeros = np.zeros(len(times))
        return FrameEvidence(times, logits, np.ones(len(times)), zeros, zeros, 1.0)

    def set_logit(self, text, logit=COMPANY_LOGIT):
        self.logit_intervals.append((*parse_intervals(text)[0], logit))

    def set_empty(self, text):
        self.segments = (ProbabilitySegment(*parse_intervals(text)[0], 0.0, 0.9, 1.0, 1.0),)
        self.advance_to(self.now + MINUTE)

    def set_sources(self, *sources):
        self.sources = sources
        self.engine.set_calendars(sources, self.now)
        self.sync_calendars()

    def set_events(self, *events):
        self.calendar_events = [build_event(e) if isinstance(e, str) else e for e in events]
        self.sync_calendars()

    def sync_calendars(self):
        for source in self.sources:
            events = [event for event in self.calendar_events if event.source == source]
            period = (self.now - 35 * DAY, self.now + 35 * DAY)
            snapshot = CalendarSnapshot(*period, events, **self.snapshot_options)
            self.engine.sync_calendar(source, snapshot, self.now)
        self.advance_to(self.now)

    def advance_to(self, time):
        time = parse_time(time) + 10 if isinstance(time, str) else time
        while True:
            event_count = len(self.events)
            super().advance_to(min(time, self.now + MINUTE))
            for source in self.engine.update_outcomes(self.now):
                self.engine.sync_calendar(source, None, self.now)
            super().advance_to(self.now)
            self.published += [
                self.serializer.serialize_event(event, event.planned_visit)
                | {"type": event.event_type, "at": self.now}
                for event in self.events[event_count:]
                if event.planned_visit
            ]
            if self.now >= time:
                return

    def detect_visit(self, text):
        """Let the detector find a visit while it happens, without any door event."""
        ((start, end),) = parse_intervals(text)
        earlier = self.candidates
        self.advance_to(start + 2 * MINUTE)
        self.candidates = (*earlier, VisitCandidate(start, None, True))
        self.advance_to(end)
        self.candidates = (*earlier, VisitCandidate(start, end, True))
        self.advance_to(end + 2 * MINUTE)

    def arrive(self, clock_time):
        """Open the door, and start a detected visit."""
        self.open_door(clock_time)
        self.candidates += (VisitCandidate(parse_time(clock_time), None, True),)

    def leave(self, clock_time):
        """Open the door, and end the detected visit."""
        self.open_door(clock_time)
        *earlier, last = self.candidates
        self.candidates = (*earlier, replace(last, end=parse_time(clock_time)))

    @property
    def serializer(self):
        return RecordSerializer(
            self.engine.queries, self.engine.layout.time_zone, MessageCatalog.for_language("en")
        )

    @property
    def planned_visits(self):
        return [
            self.serializer.serialize_planned_visit(plan)
            for plan in self.engine.queries.get_planned_visits(0, self.now + DAY)
        ]

    @property
    def outcomes(self):
        """The outcome of each planned visit, or its reason if it is `unsure`."""
        return [
            planned_visit["reason"] or planned_visit["outcome"]
            for planned_visit in self.planned_visits
        ]

    @property
    def published_types(self):
        return [event["type"] for event in self.published]

    def override(self, kind, index=0, **details):
        return self.call_editor(
            "override_outcome", self.planned_visits[index]["call_id"], kind, **details
        )
