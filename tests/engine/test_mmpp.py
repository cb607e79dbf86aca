import pytest

from tests.engine.frames import (
    HALL,
    LIVING,
    MONDAY,
    build_frame,
    build_layout,
    list_frame_starts,
    pick_rooms,
)
from visitor_detection.engine.detectors.baselines.mmpp import MmppDetector
from visitor_detection.engine.detectors.baselines.windows import EPOCH
from visitor_detection.engine.units import DAY, HOUR, MINUTE

FRIDAY = MONDAY + 4 * DAY


def process_frames(detector, start_time, end_time, busy=(), **state):
    """Process frames with activity daily at 08:00 and in `busy`. Return the ended visits."""
    visits = set()
    for start in list_frame_starts(start_time, end_time):
        is_active = start % DAY // HOUR == 8 or start in busy
        rooms = pick_rooms(start) if is_active else [HALL, LIVING] * (start % HOUR == 0)
        if result := detector.process_frame(build_frame(start, rooms, **state)):
            visits = {visit for visit in visits if visit[1] <= result.revisable_from}
            visits |= {(f.start, f.end) for f in result.candidates if f.end}
    return sorted(visits)


def create_trained_detector():
    detector = MmppDetector(build_layout())
    process_frames(detector, MONDAY, FRIDAY)
    return detector


def test_extra_jumps_are_detected_and_routine_activity_is_not():
    visit = (FRIDAY + 14 * HOUR, FRIDAY + 15 * HOUR + 30 * MINUTE)
    assert process_frames(create_trained_detector(), FRIDAY, FRIDAY + DAY, busy=range(*visit)) == [
        visit
    ]


def test_daily_visit_stays_detected():
    detector = create_trained_detector()
    for day in range(FRIDAY, FRIDAY + 7 * DAY, DAY):
        visit = (day + 14 * HOUR, day + 15 * HOUR)
        [detected] = process_frames(detector, day, day + DAY, busy=range(*visit))
        assert detected == pytest.approx(visit, abs=EPOCH)


def test_missing_data_is_not_classified_or_trained_on():
    detector = create_trained_detector()
    before = detector.serialize()["statistics"]
    assert (
        process_frames(detector, FRIDAY, FRIDAY + DAY, range(FRIDAY, FRIDAY + DAY), observed=False)
        == []
    )
    assert detector.serialize()["statistics"] == before


def test_training_status_has_remaining_time():
    detector = MmppDetector(build_layout())
    process_frames(detector, MONDAY, MONDAY + DAY)
    assert detector.training_status.seconds_left == 2 * DAY


def test_erased_visit_is_not_detected_again():
    detector = create_trained_detector()
    now = FRIDAY + HOUR + 5 * MINUTE
    process_frames(detector, FRIDAY, now, busy=range(FRIDAY, now))
    detector.erase_range(FRIDAY, now)
    assert process_frames(detector, now, FRIDAY + 4 * HOUR) == []


def test_transitions_between_adjacent_rooms_are_not_detected():
    detector = create_trained_detector()
    for start in list_frame_starts(FRIDAY, FRIDAY + 3 * HOUR):
        result = detector.process_frame(build_frame(start, [HALL, LIVING] * 3))
        assert not (result and result.candidates)


def test_smoothing_bridges_inactive_epoch():
    detector = create_trained_detector()
    noon = FRIDAY + 12 * HOUR
    process_frames(detector, FRIDAY, noon + HOUR, busy=range(noon, noon + HOUR))
    inactive_results = [
        detector.process_frame(build_frame(start))
        for start in list_frame_starts(noon + HOUR, noon + HOUR + EPOCH)
    ]
    assert not inactive_results[-1].present
    for start in list_frame_starts(noon + HOUR + EPOCH, noon + 2 * HOUR):
        result = detector.process_frame(build_frame(start, pick_rooms(start)))
    assert [(detected.start, detected.end) for detected in result.candidates] == [(noon, None)]
