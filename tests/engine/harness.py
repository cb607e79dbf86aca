"""An engine with a fake detector, and assertions that hold for every visit log."""

from itertools import pairwise
from unittest.mock import patch

from tests.engine.frames import MONDAY, build_layout, round_trip_json
from tests.integration.fake_detector import FakeDetector
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.base import VisitCandidate
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.events import OutboxEvent, VisitEventType
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.units import HOUR, MINUTE
from visitor_detection.engine.visits.corrections import AuditInfo, Origin
from visitor_detection.engine.visits.models import Visit

REASONS = (
    Reason(ReasonCode.ROOMS_TOGETHER, ("hall", "living"), 9),
    Reason(ReasonCode.MORE_ACTIVITY, value=2.1),
    Reason(ReasonCode.DOOR_AT_BOTH_ENDS),
)


def parse_time(clock_time):
    """Return the timestamp of `clock_time`, such as "9:30", on the first day."""
    hour, minute = map(int, clock_time.split(":"))
    return MONDAY + hour * HOUR + minute * MINUTE


def parse_intervals(*texts):
    """Parse intervals such as "9:00-9:30", or "9:00-" for one without an end."""
    return [
        tuple(parse_time(bound) if bound else None for bound in text.split("-")) for text in texts
    ]


class EngineHarness(FakeDetector):
    """Runs an engine from 08:00, with motion every two minutes, and acts as its detector."""

    reports_occupancy = False

    def __init__(self):
        super().__init__()
        self.now = parse_time("8:00") + 10
        self.events = []
        self.has_motion = True
        self.create_engine()
        self.set_all_states(state=False)

    def create_engine(self, log=None):
        """Create the engine from the tables in `log`, without model state."""
        with patch("visitor_detection.engine.pipeline.create_detector", return_value=self):
            self.engine = Engine(build_layout(), DetectionSettings(), self.now, log)

    def restart(self):
        """Serialize the engine, and create a new one from the result."""
        model_state = round_trip_json(self.engine.serialize_model())
        self.create_engine(round_trip_json(self.engine.serialize_log()))
        self.engine.load_model(model_state)

    def set_candidates(self, *texts):
        """Make the detector return the intervals in `texts`, and advance by one minute."""
        self.candidates = tuple(
            VisitCandidate(start, end, True, 0.9, False, REASONS)
            for start, end in parse_intervals(*texts)
        )
        self.advance_to(self.now + MINUTE)

    def set_all_states(self, state):
        """Set every source to `state`. None makes them unavailable, and stops the motion."""
        self.has_motion = state is not None
        self.engine.process_changes(
            [(self.now - 5, key, state) for key in build_layout().sources], self.now
        )

    def advance_to(self, time):
        """Advance to `time`, a timestamp or a clock time, and collect the events."""
        time = parse_time(time) + 10 if isinstance(time, str) else time
        while self.now < time:
            changes = []
            minute_index = int(self.now // MINUTE)
            if self.has_motion and minute_index % 2:
                sensor = build_layout().sensors[minute_index % 3]
                changes = [(self.now + 20, sensor, True), (self.now + 25, sensor, False)]
            self.now = min(time, self.now + MINUTE)
            self.engine.process_changes(changes, self.now)
        self.events += self.engine.pending_events
        self.engine.mark_delivered(self.engine.pending_events)

    def open_door(self, clock_time):
        """Open the door at `clock_time`, and advance to the minute after."""
        time = parse_time(clock_time)
        self.advance_to(time - MINUTE + 10)
        opening = [(time, "door", True), (time + 1, "hall", True), (time + 4, "door", False)]
        self.engine.process_changes([*opening, (time + 8, "hall", False)], self.now)
        self.advance_to(time + MINUTE + 10)

    def call_editor(self, method_name, *args, **kwargs):
        """Call a method of the editor, collect the events, and return its result."""
        with self.engine.open_editor(AuditInfo(self.now, Origin.ACTION)) as editor:
            result = getattr(editor, method_name)(*args, **kwargs)
        self.advance_to(self.now)
        return result

    @property
    def visits(self) -> list[Visit]:
        return self.engine.queries.get_visits()

    @property
    def visit_times(self):
        return [(visit.start, visit.end) for visit in self.visits]

    @property
    def event_types(self):
        return [event.event_type.removeprefix("visit_") for event in self.events]


def assert_sorted_and_disjoint(visits: list[Visit]):
    """Assert that `visits` are sorted, do not overlap and have unique ids."""
    assert all(visit.start < visit.end_or_inf for visit in visits)
    assert all(earlier.end_or_inf <= later.start for earlier, later in pairwise(visits))
    assert len({visit.id for visit in visits}) == len(visits)


def assert_events_alternate(events: list[OutboxEvent], visits: list[Visit]):
    """Assert that starts and ends alternate, and that only open `visits` lack an end event."""
    last_types = {}
    for event in events:
        if event.event_type is VisitEventType.UPDATED:
            assert last_types[event.visit.id] is VisitEventType.ENDED
        elif event.visit is None:
            # The retraction of an erased visit has no id.
            logged_ids = {visit.id for visit in visits}
            last_types = {
                visit_id: event_type
                for visit_id, event_type in last_types.items()
                if event_type is not VisitEventType.STARTED or visit_id in logged_ids
            }
        else:
            assert last_types.get(event.visit.id) is not event.event_type
            last_types[event.visit.id] = event.event_type
    started_ids = {
        visit_id for visit_id, last in last_types.items() if last is VisitEventType.STARTED
    }
    assert started_ids <= {visit.id for visit in visits if visit.is_open}
