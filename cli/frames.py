"""Preprocesses a history into frames and room codes, without running a detector."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from visitor_detection.engine.detectors.baselines.hourly_measures import HourlyAggregator
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.preprocessing.frames import FrameBatch, MinuteFrame
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.units import DAY, MINUTE

from .home import Home


class EncodedMinute(NamedTuple):
    """The input of the entropy and mobility measures for one minute."""

    room_code: int
    """The code of the room with the minute's first onset, or else with the latest onset."""
    room_changes: int


def _iter_batches(home: Home) -> Iterator[FrameBatch]:
    preprocessor = Preprocessor(home.layout)
    ranks = {key: rank for rank, key in enumerate(home.layout.sources)}
    changes = sorted(home.changes, key=lambda change: (change[0], ranks[change[1]]))
    start = int(changes[0][0] // MINUTE) * MINUTE
    history_end = int((changes[-1][0] - LOOKAHEAD) // MINUTE) * MINUTE
    while start < history_end:
        end = min(history_end, start + DAY)
        first_index = bisect_left(changes, start, key=itemgetter(0))
        end_index = bisect_left(changes, end + LOOKAHEAD, key=itemgetter(0))
        batch = preprocessor.transform(changes[first_index:end_index], start, end)
        start = batch.end
        yield batch


def iter_frames(home: Home) -> Iterator[MinuteFrame]:
    """Yield the preprocessed frames of `home`."""
    for batch in _iter_batches(home):
        yield from batch.iter_frames()


def encode_minutes(home: Home) -> dict[int, EncodedMinute]:
    """Return each observed minute after the first onset, by start time."""
    aggregator = HourlyAggregator(home.layout)
    minutes = {}
    for batch in _iter_batches(home):
        starts = range(batch.start, batch.end, MINUTE)
        codes = aggregator.add_batch(batch)
        for start, code, is_observed in zip(starts, codes, batch.frames["observed"], strict=True):
            if code and is_observed:
                minutes[start] = EncodedMinute(code, aggregator.get_room_changes(start))
    return minutes


def compute_room_codes(home: Home) -> dict[int, int]:
    """Return the room code of each observed minute, by start time."""
    return {start: minute.room_code for start, minute in encode_minutes(home).items()}
