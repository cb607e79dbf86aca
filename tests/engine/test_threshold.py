import pytest

from tests.engine.frames import (
    LIVING,
    MONDAY,
    build_frame,
    build_layout,
    list_frame_starts,
    pick_rooms,
)
from visitor_detection.engine.detectors.base import TrainingStatus
from visitor_detection.engine.detectors.baselines.hourly_measures import HourlyAggregator
from visitor_detection.engine.detectors.baselines.threshold import ThresholdDetector
from visitor_detection.engine.preprocessing.frames import FrameBatch
from visitor_detection.engine.units import DAY, HOUR, MINUTE

START = MONDAY + 2 * DAY + 10 * HOUR


def to_timestamp(minutes):
    return START + minutes * MINUTE


class DetectorHarness:
    """A detector trained on living room activity. Times are in minutes from `START`."""

    def __init__(self, measure="mpe", until=START):
        self.hours = HourlyAggregator(build_layout())
        self.detector = ThresholdDetector(measure, self.hours)
        self.now = MONDAY
        self.process_until((until - START) // MINUTE)

    def process_until(self, until, busy=(), doors=(), away=(), **state):
        frames = []
        for start in list_frame_starts(self.now, to_timestamp(until)):
            number = (start - START) // MINUTE
            rooms = () if number in away else pick_rooms(start) if number in busy else [LIVING]
            frame = build_frame(start, rooms, door=number in doors, **state)
            frames.append(frame)
        if frames:
            batch = FrameBatch.from_frames(frames)
            self.hours.add_batch(batch)
            for update in self.detector.transform(batch):
                self.result = update.result or self.result
        self.now = to_timestamp(until)
        return [(f.start, f.end, f.door_confirmed) for f in self.result.candidates]


def test_training_takes_two_observed_days():
    harness = DetectorHarness(until=MONDAY + 40 * HOUR)
    assert harness.detector.training_status == TrainingStatus("history", 8 * HOUR)
    harness.process_until(0, observed=False)
    assert harness.detector.training_status == TrainingStatus("history", 8 * HOUR)
    harness.process_until(8 * 60)
    assert harness.detector.training_status is None


@pytest.mark.parametrize("measure", ["shen", "peren", "mpe", "mobility"])
def test_door_openings_set_visit_times(measure):
    detected = DetectorHarness(measure).process_until(60, busy=range(12, 48), doors=(12, 48))
    assert detected == [(to_timestamp(12.5), to_timestamp(48.5), True)]


def test_low_activity_after_visit_is_not_detected():
    harness = DetectorHarness()
    harness.process_until(60, busy=range(12, 48), doors=(12, 48))
    assert harness.process_until(120, busy=range(60, 120, 6), doors=[110]) == []
    assert harness.hours.latest.exceeds("mpe")


def test_flagged_hour_without_opening_is_not_detected():
    assert DetectorHarness().process_until(60, busy=range(60)) == []


def test_openings_without_flagged_hour_are_not_detected():
    assert DetectorHarness().process_until(60, doors=(12, 48)) == []


def test_absence_in_flagged_hour_is_not_detected():
    harness = DetectorHarness()
    assert harness.process_until(60, busy=range(60), doors=(20, 55), away=range(21, 55)) == []
    assert harness.hours.latest.exceeds("mpe")


def test_ongoing_visit_lasts_from_hour_end_to_next_opening():
    harness = DetectorHarness()
    assert harness.process_until(59, busy=range(20, 60), doors=[20]) == []
    assert harness.process_until(60, busy=[59]) == [(to_timestamp(20.5), None, True)]
    assert harness.result.present
    assert harness.process_until(76, doors=[75]) == [(to_timestamp(20.5), to_timestamp(75.5), True)]
    assert not harness.result.present


def test_visit_without_departure_is_withdrawn():
    harness = DetectorHarness()
    harness.process_until(60, busy=range(20, 60), doors=[20])
    assert harness.process_until(180) == []
    assert harness.result.revisable_from <= to_timestamp(20.5)


def test_outage_ends_visit_without_withdrawing_it():
    harness = DetectorHarness()
    harness.process_until(60, busy=range(20, 60), doors=[20])
    assert harness.process_until(120, observed=False) == [
        (to_timestamp(20.5), to_timestamp(60), False)
    ]


def test_flagged_hours_are_visit_without_door():
    harness = DetectorHarness()
    assert harness.process_until(120, busy=range(20, 100), watched=False) == [
        (to_timestamp(0), None, False)
    ]
    assert harness.process_until(180, watched=False) == [
        (to_timestamp(0), to_timestamp(120), False)
    ]


@pytest.mark.parametrize("watched", [True, False])
def test_erased_visit_is_not_detected_again(watched):
    harness = DetectorHarness()
    assert harness.process_until(60, busy=range(20, 60), doors=[20], watched=watched)
    harness.detector.erase_range(to_timestamp(0), to_timestamp(60))
    assert harness.process_until(120, doors=[70], watched=watched) == []
