"""Hourly entropies and their thresholds."""

from datetime import UTC, datetime
from itertools import batched
import json
from statistics import fmean, pstdev
from zoneinfo import ZoneInfo

import pytest

from tests.engine.frames import (
    HALL,
    KITCHEN,
    LIVING,
    MONDAY,
    build_frame,
    build_layout,
    list_frame_starts,
    pick_rooms,
    round_trip_json,
)
from visitor_detection.engine.detectors.baselines import entropy
from visitor_detection.engine.detectors.baselines.hourly_measures import (
    RETENTION_DAYS,
    HourlyAggregator,
)
from visitor_detection.engine.preprocessing.frames import FrameBatch
from visitor_detection.engine.units import DAY, HOUR, MINUTE


def add_activity(start, end, hours=None, batch_minutes=1440):
    """Add frames with periodic activity to `hours`, or to a new instance, and return it."""
    hours = hours or HourlyAggregator(build_layout())
    for times in batched(list_frame_starts(start, end), batch_minutes, strict=False):
        frames = [
            build_frame(time, pick_rooms(time) if time // MINUTE % 97 < 40 else ())
            for time in times
        ]
        hours.add_batch(FrameBatch.from_frames(frames))
    return hours


def test_frame_code_is_first_onset_or_latest_room():
    hours = HourlyAggregator(build_layout())
    onsets = {5: [LIVING], 20: [HALL, KITCHEN], 41: [LIVING, HALL]}
    frames = [build_frame(MONDAY + index * MINUTE, onsets.get(index, ())) for index in range(60)]
    hours.add_batch(FrameBatch.from_frames(frames))
    codes = [3] * 20 + [1] + [5] * 20 + [3] + [1] * 18
    assert hours.latest.values == pytest.approx(
        {
            "shen": entropy.compute_shannon_entropy(codes),
            "peren": entropy.compute_permutation_entropy(codes),
            "mpe": entropy.compute_multiscale_entropy(codes),
            "mobility": 4,
        },
        abs=1e-5,
    )


def test_threshold_uses_same_hour_of_earlier_days():
    hours = add_activity(MONDAY, MONDAY + 6 * DAY)
    *earlier, today = hours.history[9::24]
    assert [bool(hour.thresholds) for hour in earlier] == [False, False, True, True, True]
    for key, threshold in today.thresholds.items():
        values = [hour.values[key] for hour in earlier]
        assert threshold == pytest.approx(fmean(values) + pstdev(values), abs=1e-5)


@pytest.mark.parametrize(("missing", "measured"), [(5, True), (6, False)])
def test_hour_with_missing_data_is_not_measured(missing, measured):
    hours = add_activity(MONDAY, MONDAY + HOUR)
    frames = [build_frame(MONDAY + HOUR + i * MINUTE, observed=i >= missing) for i in range(60)]
    hours.add_batch(FrameBatch.from_frames(frames))
    assert (hours.latest is not None) is measured
    assert len(hours.history) == 1 + measured


@pytest.mark.parametrize(
    ("zone", "day", "expected"),
    [
        ("Europe/Berlin", (3, 29), [1, 3, 4, 5]),
        ("Europe/Berlin", (10, 25), [2, 2, 3, 4]),
        ("Asia/Kolkata", (3, 29), [5, 6, 7, 8]),
    ],
)
def test_local_time_neither_skips_nor_repeats_hour(zone, day, expected):
    first = int(datetime(2026, *day, tzinfo=UTC).timestamp())
    hours = add_activity(first, first + 4 * HOUR, HourlyAggregator(build_layout(ZoneInfo(zone))))
    assert [hour.start - first for hour in hours.history] == [0, HOUR, 2 * HOUR, 3 * HOUR]
    assert [hour.hour_of_day for hour in hours.history] == expected


def test_erase_range_discards_partial_hour():
    now = MONDAY + 3 * HOUR + 30 * MINUTE
    hours = add_activity(MONDAY, now)
    hours.erase_range(MONDAY + 2.5 * HOUR, now)
    assert (
        hours.latest,
        hours.serialize()["partial"]["codes"],
        hours.serialize()["last_code"],
    ) == (
        None,
        [],
        0,
    )
    add_activity(now, MONDAY + 5 * HOUR, hours)
    assert [(hour.start - MONDAY) // HOUR for hour in hours.history] == [0, 1, 4]


@pytest.mark.slow
def test_five_weeks_serialize_compactly_and_exactly():
    hours = add_activity(MONDAY, MONDAY + 37 * DAY + 10 * MINUTE)
    restored = HourlyAggregator(build_layout())
    restored.restore(round_trip_json(hours.serialize()))
    assert len(hours.history) == RETENTION_DAYS * 24
    assert (restored.history, restored.latest) == (hours.history, hours.latest)
    assert len(json.dumps(hours.serialize())) < 40_000


def test_damaged_storage_raises_value_error():
    hours = HourlyAggregator(build_layout())
    with pytest.raises(ValueError, match="damaged"):
        hours.restore(hours.serialize() | {"hours": "AAAA"})


@pytest.mark.slow
@pytest.mark.parametrize("batch_minutes", [1, 7, 100])
def test_output_is_independent_of_batch_size(batch_minutes):
    start = MONDAY + 3 * MINUTE
    whole = add_activity(start, start + 3 * DAY)
    split = add_activity(start, start + 3 * DAY, batch_minutes=batch_minutes)
    assert len(whole.history) == 72
    assert split.serialize() == whole.serialize()
