"""Tests that SIGKILL at random times loses no data and repeats only in-flight events.

Each kill loses the recorder's last rows, so the visits differ between runs. The assertions must
hold for any detector output.
"""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
import os
from random import Random
import re
import signal
from threading import Timer

from tools.instance.api import format_utc
from visitor_detection.engine.units import DAY, HOUR, MINUTE

CUT_COUNT = 20
LEAD_TIME = 4 * MINUTE
REVISION_HORIZON = 6 * HOUR
VALID_SEQUENCE = re.compile(r"(started (retracted |ended (updated )*(retracted )?))+")


def parse_interval(item):
    return tuple(datetime.fromisoformat(item[edge]).timestamp() for edge in ("start", "end"))


def choose_cut_times(playback, rng):
    """Return `CUT_COUNT` times in two days: late in visits, just after them, and at random."""
    first = playback.visit[0]
    last = playback.visit[0] + 2 * DAY
    visits = [visit for visit in playback.recording.visits if first <= visit.start < last]
    cut_times = [rng.uniform((visit.start + visit.end) / 2, visit.end) for visit in visits[:6]]
    cut_times += [visit.end + rng.uniform(5, 15) * MINUTE for visit in visits[1:5]]
    cut_times += [rng.uniform(playback.visit[1], last) for _ in range(CUT_COUNT - len(cut_times))]
    return sorted(cut_times)


def cut_power(instance, rng):
    """Kill the process at a random point of playback, and return the outage's interval."""
    until = instance.time + LEAD_TIME
    timer = Timer(rng.uniform(0, 0.02), os.kill, (instance.pid, signal.SIGKILL))
    timer.start()
    with suppress(RuntimeError):
        instance.play(until)
    timer.join()
    instance.kill()
    instance.time = until + rng.choice([5, 30, 5 * MINUTE])
    return until, instance.time


def make_correction(instance, cut_index, expected):
    """Add, confirm or reject a visit, and record its state in `expected`. None is rejected."""
    api = instance.api
    first = instance.playback.history_start
    detected = [
        visit
        for visit in api.get_visits(first, instance.now)
        if visit["source"] == "detected" and visit["end"]
    ]
    if cut_index % 3 == 0:
        start = first - (cut_index + 1) * HOUR
        api.call_action("add_visit", start=format_utc(start), end=format_utc(start + 20 * MINUTE))
        (visit,) = api.get_visits(start, start + 20 * MINUTE)
        expected[visit["visit_id"]] = ("added", parse_interval(visit))
    elif cut_index % 3 == 1:
        api.call_action("confirm_visit", visit_id=detected[-1]["visit_id"])
        expected[detected[-1]["visit_id"]] = ("confirmed", parse_interval(detected[-1]))
    else:
        api.call_action("reject_visit", visit_id=detected[0]["visit_id"])
        expected[detected[0]["visit_id"]] = None


def group_events_by_visit(events, in_flight):
    """Return each visit's `(type, times)` sequence.

    `in_flight` holds ranges of indexes into `events`. One duplicate of each event in them is
    omitted.
    """
    reported = [
        (event["visit_id"], event["type"], event["start"], event["end"]) for event in events
    ]
    allowed_duplicates = {
        reported.index(event, cut)
        for first, cut in in_flight
        for event in reported[first:cut]
        if event in reported[cut : 2 * cut - first]
    }
    by_visit = defaultdict(list)
    for index, (key, kind, *times) in enumerate(reported):
        if index not in allowed_duplicates:
            by_visit[key].append((kind.removeprefix("visit_"), times))
    return by_visit


def is_valid_sequence(sequence):
    """Return whether the types match `VALID_SEQUENCE` and consecutive ends differ in times."""
    ends = [times for kind, times in sequence if kind in ("ended", "updated")]
    kinds = "".join(f"{kind} " for kind, _ in sequence)
    return bool(VALID_SEQUENCE.fullmatch(kinds)) and all(
        previous != other for previous, other in pairwise(ends)
    )


def is_in_log(visit, log):
    """Return whether `log` has the id of `visit`, or covers at least half of its interval."""
    start, end = parse_interval(visit)
    overlaps = (
        min(end, last) - max(start, first)
        for first, last in (
            parse_interval(other | {"end": other["end"] or visit["end"]}) for other in log
        )
    )
    is_merged = 2 * sum(seconds for seconds in overlaps if seconds > 0) >= end - start
    return is_merged or any(other["visit_id"] == visit["visit_id"] for other in log)


def find_lost_visits(earlier_log, log, instance):
    """Return the announced or settled visits that left the log without a retraction event."""
    settled = [
        visit
        for visit in earlier_log
        if visit["end"] and parse_interval(visit)[1] < instance.time - REVISION_HORIZON
    ]
    known = {visit["visit_id"]: visit for visit in earlier_log if visit["end"]}
    last_events = {event["visit_id"]: event for event in instance.events}
    ended = [known.get(key, event) for key, event in last_events.items() if event["end"]]
    retracted_ids = {
        key for key, event in last_events.items() if event["type"] == "visit_retracted"
    }
    return [
        visit
        for visit in settled + ended
        if visit["visit_id"] not in retracted_ids and not is_in_log(visit, log)
    ]


def test_sequence_check_allows_only_in_flight_duplicates():
    def is_accepted(*steps, in_flight=()):
        reported = [
            {"visit_id": "a", "type": f"visit_{kind}", "start": 0, "end": end}
            for kind, end in steps
        ]
        return is_valid_sequence(group_events_by_visit(reported, in_flight)["a"])

    started = ("started", None)
    ended = ("ended", 1)
    assert is_accepted(started, ended, ("updated", 2), ("updated", 3))
    assert is_accepted(started, ended, started, ("ended", 2))
    assert is_accepted(started, ended, ended, in_flight=[(1, 2)])
    assert is_accepted(started, ended, started, ended, in_flight=[(0, 2)])
    assert not is_accepted(started, ended, ended, in_flight=[(2, 2)])
    assert not is_accepted(started, ended, ended, ended, in_flight=[(1, 2)])
    assert not is_accepted(started, started, ended)
    assert not is_accepted(started, ended, started, ended)
    assert not is_accepted(started, ended, ("updated", 2), ("updated", 2))
    assert not is_accepted(started)


def test_power_cuts_lose_no_visit_and_repeat_only_in_flight_events(instance):
    playback = instance.playback
    rng = Random(5)
    corrections = {}
    outages = []
    in_flight = []
    cuts_during_visits = 0

    def get_logged_visits():
        return instance.api.get_visits(playback.history_start - DAY, instance.now)

    for cut_index, cut_time in enumerate(choose_cut_times(playback, rng)):
        instance.play(cut_time - LEAD_TIME)
        delivered = len(instance.events)
        if cut_index % 2:
            make_correction(instance, cut_index, corrections)
        before = get_logged_visits()
        cuts_during_visits += instance.api.get_state("visitor_present") == "on"

        outages.append(cut_power(instance, rng))
        in_flight.append((delivered, len(instance.events)))
        instance.start()
        instance.play(instance.time + MINUTE)
        instance.api.wait_until_watching()

        after = get_logged_visits()
        assert find_lost_visits(before, after, instance) == []
        visits_by_id = {visit["visit_id"]: visit for visit in after}
        for key, expected in corrections.items():
            visit = visits_by_id.get(key)
            assert (visit and (visit["source"], parse_interval(visit))) == expected

    def have_all_visits_ended():
        last_types = {event["visit_id"]: event["type"] for event in instance.events}
        return "visit_started" not in last_types.values()

    instance.play_until(have_all_visits_ended, instance.time + DAY)
    assert cuts_during_visits >= 2

    reported = group_events_by_visit(instance.events, in_flight)
    assert [sequence for sequence in reported.values() if not is_valid_sequence(sequence)] == []
    assert sum(sequence[-1][0] != "retracted" for sequence in reported.values()) >= 2
    visits = get_logged_visits()
    assert find_lost_visits(after, visits, instance) == []
    intervals = sorted(parse_interval(visit) for visit in visits if visit["end"])
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(intervals))

    gaps = [
        parse_interval(gap)
        for gap in instance.api.get_log(playback.live_start, instance.now)["gaps"]
    ]
    long_outages = [(start, end) for start, end in outages if end - start > 2 * MINUTE]
    assert long_outages
    for start, end in long_outages:
        assert any(first <= start + MINUTE and end - MINUTE <= last for first, last in gaps)
    assert [line for line in instance.log_problems if "visitor_detection" in line] == []
