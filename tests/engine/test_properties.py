"""Any sequence of state changes and corrections keeps the log consistent and the state small."""

from contextlib import suppress
from functools import cache
import json
from random import Random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
import pytest

from tests.engine.frames import round_trip_json
from tests.engine.harness import assert_events_alternate, assert_sorted_and_disjoint
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import AuditInfo, CorrectionError

LAYOUT = simulate(Scenario(days=1)).layout
STATES = st.sampled_from([True, False, None])
DURATIONS = st.sampled_from([0, 0.5, 7, MINUTE, 12 * MINUTE, 50 * MINUTE, 3 * HOUR])
STEPS = st.one_of(
    st.tuples(st.just("set_state"), st.sampled_from(LAYOUT.sources), STATES, DURATIONS),
    st.tuples(st.just("set_all_states"), STATES, st.sampled_from([0, MINUTE, HOUR, 26 * HOUR])),
    st.tuples(st.just("add_activity"), st.integers(0, 99), DURATIONS, st.booleans()),
    st.tuples(
        st.just("add_activity"), st.integers(0, 99), st.just(70 * MINUTE), st.just(value=True)
    ),
    st.tuples(st.just("add_chatter"), st.sampled_from(LAYOUT.sources)),
    st.tuples(
        st.just("run_command"),
        st.sampled_from(["report_visitor", "report_alone", "pause", "resume"]),
    ),
    st.tuples(st.just("review_visit"), st.sampled_from(["confirm", "reject"]), st.integers(1, 3)),
    st.tuples(st.just("add_visit"), DURATIONS, DURATIONS, st.booleans()),
    st.tuples(st.just("forget"), DURATIONS, DURATIONS),
    st.tuples(st.just("restart")),
)


@cache
def train_engine(method):
    """Return the serialized state of an engine that has finished training."""
    recording = simulate(Scenario(days=4.4))
    engine = Engine(LAYOUT, DetectionSettings(method), recording.changes[0][0])
    engine.process_changes(recording.changes, engine.next_frame_time + 3 * DAY, live=False)
    for start, end, *_ in recording.visits[:5]:
        with engine.open_editor(AuditInfo(end)) as editor:
            editor.add(start, end, cover_several=True)
    engine.process_changes((), recording.changes[-1][0], live=False)
    assert engine.training_status is None
    return serialize_engine(engine)


def serialize_engine(engine: Engine):
    return round_trip_json({"log": engine.serialize_log(), "model_state": engine.serialize_model()})


class StepRunner:
    """A trained engine, with a method for each step in `STEPS`."""

    def __init__(self, method):
        self.method = method
        self.events = []
        self.changes = []
        self.load_engine(train_engine(method))
        self.now = self.engine.next_frame_time + 2 * MINUTE

    def load_engine(self, stored):
        self.engine = Engine(LAYOUT, DetectionSettings(self.method), 0, stored["log"])
        self.engine.load_model(stored["model_state"])

    def restart(self):
        self.load_engine(serialize_engine(self.engine))

    def do_nothing(self):
        pass

    def set_state(self, key, state, duration):
        self.changes.append((self.now, key, state))
        self.now += duration

    def set_all_states(self, state, duration):
        for key in LAYOUT.sources:
            self.set_state(key, state, 0)
        self.now += duration

    def add_activity(self, seed, duration, opens_door):
        rng = Random(seed)
        end = self.now + duration
        if opens_door:
            for state in (False, True, False):
                self.set_state(LAYOUT.doors[0], state, 12)
        while self.now < end:
            self.set_state(rng.choice(LAYOUT.sensors), rng.random() < 0.6, 8)

    def add_chatter(self, key):
        for index in range(700):
            self.set_state(key, index % 2 == 0, 0.1)

    @property
    def visits(self):
        return self.engine.queries.get_visits()

    def call_editor(self, method_name, *args):
        with self.engine.open_editor(AuditInfo(self.now)) as editor:
            getattr(editor, method_name)(*args)

    def run_command(self, method_name):
        if method_name in ("pause", "resume"):
            getattr(self.engine, method_name)(self.now)
        else:
            self.call_editor(method_name)

    def review_visit(self, method_name, index_from_end):
        for visit in self.visits[-index_from_end:][:1]:
            self.call_editor(method_name, visit.id)

    def add_visit(self, age, duration, retimes_latest):
        visit_id = self.visits[-1].id if retimes_latest and self.visits else None
        self.call_editor("add", self.now - age - duration, self.now - age, visit_id)

    def forget(self, age, duration):
        self.engine.erase_range(self.now - age - duration - 1, self.now - age, self.now)

    def run_step(self, name, *args):
        with suppress(CorrectionError):
            getattr(self, name)(*args)
        self.engine.process_changes(self.changes, self.now)
        self.changes = []
        self.events += self.engine.pending_events
        self.engine.mark_delivered(self.engine.pending_events)


def assert_consistent(runner: StepRunner):
    assert_sorted_and_disjoint(runner.visits)
    assert all(0 <= (visit.confidence or 0) <= 1 for visit in runner.visits)
    assert 0 <= (runner.engine.probability or 0) <= 1
    assert_events_alternate(runner.events, runner.visits)


@pytest.mark.slow
@pytest.mark.parametrize("method", Method)
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(STEPS, min_size=8, max_size=30))
def test_any_step_sequence_keeps_log_consistent(method, steps):
    restarted = StepRunner(method)
    continuous = StepRunner(method)
    for step in steps:
        restarted.run_step(*step)
        continuous.run_step(*(("do_nothing",) if step == ("restart",) else step))
        assert_consistent(restarted)
        assert (restarted.visits, restarted.events) == (continuous.visits, continuous.events)
    assert len(json.dumps(serialize_engine(restarted.engine))) < 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize("method", [Method.AUTO, Method.MPE, Method.SVM, Method.MMPP])
def test_model_state_size_is_bounded(method):
    recording = simulate(Scenario(days=72, sensors="very-slow"))
    start = recording.changes[0][0]
    engine = Engine(recording.layout, DetectionSettings(method), start)
    engine.process_changes(recording.changes, start)
    sizes = []
    for days in (44, 72):
        engine.process_changes((), start + days * DAY)
        sizes.append(len(json.dumps(engine.serialize_model() | {"pending": None})))
    assert sizes[1] < 1.1 * sizes[0]
