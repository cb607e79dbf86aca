"""Departures, returns, the log of absences, and the end of guest mode."""

from dataclasses import replace

import pytest

from tests.engine.harness import EngineHarness, parse_time
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.base import Occupancy
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.presence.models import PresenceEventType
from visitor_detection.engine.units import DAY, HOUR, MINUTE


class PresenceHarness(EngineHarness):
    """A harness whose detector also returns `occupancy`, or None without data."""

    occupancy = Occupancy.ALONE

    def process_frame(self, frame):
        occupancy = self.occupancy if frame.observed else None
        return replace(super().process_frame(frame), occupancy=occupancy)

    def leave(self, clock_time):
        self.open_door(clock_time)
        self.has_motion = False
        self.occupancy = Occupancy.EMPTY

    def come_back(self, clock_time):
        self.open_door(clock_time)
        self.has_motion = True
        self.occupancy = Occupancy.ALONE
        self.advance_to(self.now + MINUTE)

    def assert_events(self, *expected):
        """Compare the presence events with tuples of a type, a clock time and maybe `since`."""
        assert [
            (event.event_type, event.time, *filter(None, [event.since]))
            for event in self.engine.pending_presence_events
        ] == [(event_type, *map(parse_time, times)) for event_type, *times in expected]


@pytest.fixture
def home():
    harness = PresenceHarness()
    harness.open_door("8:10")
    return harness


def test_departure_and_return_survive_restart(home):
    home.leave("9:00")
    home.advance_to("9:05")
    home.restart()
    home.advance_to("9:30")
    assert home.engine.empty_since == parse_time("9:00")
    home.restart()
    home.come_back("10:00")
    assert home.engine.empty_since is None
    home.assert_events(("home_emptied", "9:09", "9:00"), ("home_occupied", "10:02", "9:00"))


def test_short_absence_is_not_published(home):
    home.leave("9:00")
    home.come_back("9:06")
    home.advance_to("9:30")
    home.assert_events()


def test_stillness_without_door_opening_is_no_departure(home):
    home.advance_to("9:00")
    home.has_motion = False
    home.occupancy = Occupancy.EMPTY
    home.advance_to("10:00")
    home.assert_events()


def test_departure_without_working_door_waits_30_minutes(home):
    home.engine.process_changes([(home.now, "door", None)], home.now)
    home.advance_to("9:00")
    home.has_motion = False
    home.occupancy = Occupancy.EMPTY
    home.advance_to("10:00")
    home.assert_events(("home_emptied", "9:31", "9:00"))


def test_departure_at_end_of_visit_waits_30_minutes(home):
    home.leave("9:00")
    home.set_candidates("8:10-9:00")
    home.advance_to("10:00")
    home.assert_events(("home_emptied", "9:32", "9:00"))


@pytest.mark.parametrize("uncertain_time", ["9:09", "9:30"])
def test_return_requires_activity(home, uncertain_time):
    home.leave("9:00")
    home.advance_to(uncertain_time)
    home.occupancy = Occupancy.ALONE
    home.advance_to("10:00")
    assert home.engine.occupancy is Occupancy.EMPTY
    home.assert_events(("home_emptied", "9:09", "9:00"))


@pytest.mark.parametrize("cause", ["outage", "pause", "erasure"])
def test_missing_data_is_no_return_and_discards_departure_time(home, cause):
    home.leave("9:00")
    home.advance_to("9:30")
    home.engine.mark_presence_delivered(home.engine.pending_presence_events)
    match cause:
        case "outage":
            home.set_all_states(None)
        case "pause":
            home.engine.pause(home.now)
        case "erasure":
            home.engine.erase_range(parse_time("8:30"), parse_time("9:20"), home.now)
    home.occupancy = Occupancy.ALONE
    home.advance_to("10:00")
    assert home.engine.occupancy is not Occupancy.EMPTY
    home.assert_events()
    home.engine.resume(home.now)
    home.set_all_states(False)
    home.advance_to("10:10")
    (event,) = home.engine.pending_presence_events
    assert (event.event_type, event.since) == ("home_occupied", None)


def test_erasure_removes_times_of_pending_events(home):
    home.leave("9:00")
    home.come_back("10:00")
    home.advance_to("11:00")
    home.engine.erase_range(parse_time("8:30"), parse_time("10:30"), parse_time("11:00"))
    home.assert_events(("home_occupied", "11:00"))


def test_absence_keeps_its_start_when_window_passes_it(home):
    for since in ("8:00", "9:30", "9:55"):
        home.since = parse_time(since)
        start = max(home.since, parse_time("9:00"))
        home.absences = ((start, parse_time("10:00")),) if since != "9:55" else ()
        home.advance_to(max(home.now, parse_time("10:00")) + MINUTE)
        assert home.engine.queries.get_absences(0, home.now) == [
            (parse_time("9:00"), parse_time("10:00"))
        ]


def test_absence_longer_than_window_keeps_its_start(home):
    home.leave("9:00")
    home.open_door("10:00")
    home.since = parse_time("9:40")
    home.absences = ((home.since, parse_time("10:00")),)
    home.advance_to("10:05")
    assert home.engine.queries.get_absences(0, home.now)[0][0] == parse_time("9:00")


@pytest.mark.slow
@pytest.mark.parametrize("retracted", [False, True])
@pytest.mark.parametrize(("opening", "expected"), [("10:00", "10:01"), (None, "11:01")])
def test_guest_mode_holds_until_door_opens_or_times_out(home, retracted, opening, expected):
    home.set_candidates("8:10-")
    home.advance_to("9:00")
    home.set_candidates(*[] if retracted else ["8:10-8:50"])
    home.restart()
    if opening:
        home.open_door(opening)
    home.advance_to("12:00")
    home.assert_events(("visitor_left", expected))


@pytest.mark.parametrize("cause", ["rejection", "pause", "erasure"])
def test_user_ends_guest_mode_at_once(home, cause):
    home.set_candidates("8:10-")
    home.advance_to(parse_time("8:30"))
    match cause:
        case "rejection":
            home.call_editor("reject", home.visits[0].id)
        case "pause":
            home.engine.pause(home.now)
        case "erasure":
            home.engine.erase_range(parse_time("8:00"), home.now, home.now)
    home.assert_events(("visitor_left", "8:30"))


def run_engine(recording, step):
    changes = recording.changes
    engine = Engine(recording.layout, DetectionSettings(), changes[0][0])
    engine.process_changes(changes, changes[0][0])
    for now in range(int(changes[0][0]), int(changes[-1][0]), step):
        engine.process_changes((), now)
    engine.process_changes((), changes[-1][0])
    return engine


@pytest.mark.slow
def test_real_detector_publishes_night_exits_in_any_batch_size():
    recording = simulate(Scenario(seed=3, days=9, night_outing_probability=0.5))
    midnight = recording.changes[0][0]
    engine = run_engine(recording, DAY)
    events = engine.pending_presence_events
    assert events == run_engine(recording, 37 * MINUTE).pending_presence_events
    exits = [
        (start, end)
        for start, end in recording.absences
        if (start - midnight) % DAY < 5 * HOUR and 4 * DAY < start - midnight < 9 * DAY
    ]
    assert exits
    for start, end in exits:
        departure, arrival = (event for event in events if start < event.time < end + 10 * MINUTE)
        assert departure.event_type is PresenceEventType.HOME_EMPTIED
        assert departure.time - start <= 15 * MINUTE
        assert arrival.event_type is PresenceEventType.HOME_OCCUPIED
        assert arrival.time >= end - MINUTE
        assert engine.queries.get_absences(start, end) == [pytest.approx((start, end), abs=180)]
