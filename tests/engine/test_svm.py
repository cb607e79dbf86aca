import json

import numpy as np
import pytest
from sklearn.svm import SVC

from tests.engine.frames import (
    HALL,
    KITCHEN,
    LIVING,
    MONDAY,
    build_frame,
    build_layout,
    list_frame_starts,
    pick_rooms,
)
from visitor_detection.engine.detectors.base import Labels, TrainingStatus
from visitor_detection.engine.detectors.baselines import svm
from visitor_detection.engine.detectors.baselines.smo import RbfSvm
from visitor_detection.engine.detectors.baselines.svm import (
    SvmDetector,
    SvmModel,
    SvmParameters,
    encode_features,
    select_feature_keys,
    unpack_samples,
)
from visitor_detection.engine.detectors.baselines.windows import EPOCH, EpochAggregator
from visitor_detection.engine.units import DAY, HOUR

VISITS = tuple((MONDAY + d * DAY + 10 * HOUR, MONDAY + d * DAY + 11 * HOUR) for d in range(30))
THURSDAY = MONDAY + 3 * DAY


@pytest.mark.slow
@pytest.mark.parametrize(("gamma", "cost"), [(0.03, 1), (0.5, 1), (0.1, 30)])
def test_decision_values_match_scikit_learn(gamma, cost):
    rng = np.random.default_rng(4)
    samples = rng.normal(size=(300, 6))
    test_samples = rng.normal(size=(100, 6))
    samples[:20] = samples[20:40]
    labels = np.where(samples[:, 0] * samples[:, 1] + rng.normal(size=300) > 0.3, 1.0, -1.0)
    classifier = RbfSvm(samples, labels, gamma, cost)
    assert classifier.optimize(100_000, tolerance=1e-7)
    reference = SVC(C=cost, gamma=gamma, tol=1e-7).fit(samples, labels)
    assert [classifier.compute_decision(sample) for sample in test_samples] == pytest.approx(
        reference.decision_function(test_samples), abs=1e-4
    )
    assert classifier.compute_decisions(test_samples) == pytest.approx(
        [classifier.compute_decision(sample) for sample in test_samples]
    )


@pytest.mark.parametrize(("cost", "sigma"), [(1, 1), (5, 0.5)])
def test_standardized_model_matches_scikit_learn(cost, sigma):
    rng = np.random.default_rng(5)
    names = ["d1", "f1", "t1-3", "h"]
    samples = rng.poisson([[400, 9, 4, 12]] * 40 + [[390, 6, 2, 12]] * 60)
    texts = dict(
        enumerate(json.dumps(dict(zip(names, row, strict=True))) for row in samples.tolist())
    )
    model = SvmModel(
        names,
        {i: texts[i] for i in range(40)},
        {i: texts[i] for i in range(40, 100)},
        SvmParameters(cost, sigma),
    )
    assert model.svm.optimize(10_000)
    scaled = (samples - samples.mean(axis=0)) / samples.std(axis=0)
    reference = SVC(C=cost, gamma=1 / (8 * sigma**2)).fit(scaled, [1] * 40 + [-1] * 60)
    assert [model.compute_decision(text) for text in texts.values()] == pytest.approx(
        reference.decision_function(scaled), abs=0.01
    )


def test_epoch_features_match_worked_example():
    epochs = EpochAggregator(build_layout())
    onsets = {14: [HALL], 20: [LIVING, LIVING], 25: [KITCHEN, LIVING]}
    for number, start in enumerate(list_frame_starts(MONDAY, MONDAY + 2 * EPOCH)):
        epoch = epochs.add_frame(build_frame(start, onsets.get(number, ())))
    assert json.loads(encode_features(epoch)) == {
        "d1": 300, "d3": 599, "d5": 1, "f3": 3, "f5": 1, "t1-3": 1, "t3-5": 2, "h": 1,
    }  # fmt: skip


def test_features_use_four_rooms_with_most_dwell_time():
    names = select_feature_keys(['{"d1":5,"d3":1,"d5":9}', '{"d7":9,"d9":9}'], [1, 3, 5, 7, 9])
    assert len(names) == 15
    assert not [name for name in names if "3" in name]


def process_frames(detector, start_time, end_time, **state):
    visits = set()
    for start in list_frame_starts(start_time, end_time):
        rooms = pick_rooms(start) if start % DAY // HOUR == 10 else [LIVING] * (start % 420 == 0)
        if result := detector.process_frame(build_frame(start, rooms, **state)):
            visits |= {(f.start, f.end) for f in result.candidates if f.end}
    return sorted(visits)


def create_trained_detector(labels):
    detector = SvmDetector(build_layout())
    process_frames(detector, MONDAY, THURSDAY)
    detector.set_labels(labels)
    process_frames(detector, THURSDAY, THURSDAY + HOUR)
    return detector


def test_three_labelled_visits_complete_training():
    detector = create_trained_detector(Labels(visitor=VISITS[:3]))
    assert detector.training_status is None
    assert process_frames(detector, THURSDAY + HOUR, THURSDAY + DAY) == [VISITS[3]]
    model = detector.serialize()["model"]
    assert (
        len(unpack_samples(model["positive_samples"])),
        len(unpack_samples(model["negative_samples"])),
    ) == (12, 18)


@pytest.mark.parametrize(
    "visits",
    [(), VISITS[:2], VISITS[1:], tuple((start, start + 60) for start, _ in VISITS[:3])],
    ids=["none", "two visits", "mostly in the future", "too short"],
)
def test_insufficient_labels_keep_training_status(visits):
    assert create_trained_detector(Labels(visits)).training_status == TrainingStatus("diary")


def test_rejected_interval_is_among_negative_samples():
    rejected = (MONDAY + 15 * HOUR, MONDAY + 16 * HOUR)
    model = create_trained_detector(Labels(VISITS[:3], (rejected,))).serialize()["model"]
    assert set(range(*rejected, EPOCH)) <= set(unpack_samples(model["negative_samples"]))


def test_missing_data_is_not_classified_or_trained_on():
    detector = create_trained_detector(Labels(VISITS[:4]))
    before = detector.serialize()["buffer"]
    assert process_frames(detector, THURSDAY + HOUR, THURSDAY + DAY, observed=False) == []
    assert detector.serialize()["buffer"] == before
    assert len(unpack_samples(detector.serialize()["model"]["positive_samples"])) == 12


def test_erased_range_is_removed_from_model():
    detector = create_trained_detector(Labels(VISITS[:3]))
    detector.erase_range(*VISITS[0])
    assert str(VISITS[0][0]) not in json.dumps(detector.serialize())
    assert detector.training_status == TrainingStatus("diary")


def test_samples_outlive_buffer_up_to_limit(monkeypatch):
    monkeypatch.setattr(svm, "BUFFER_DAYS", 2)
    monkeypatch.setattr(svm, "MAX_POSITIVE_SAMPLES", 20)
    detector = SvmDetector(build_layout())
    detector.set_labels(Labels(VISITS))
    process_frames(detector, MONDAY, MONDAY + 9 * DAY)
    stored = detector.serialize()
    assert len(unpack_samples(stored["buffer"])) == 2 * DAY // EPOCH
    assert list(unpack_samples(stored["model"]["positive_samples"])) == [
        start for visit in VISITS[4:9] for start in range(*visit, EPOCH)
    ]
