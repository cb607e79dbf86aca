"""Grades a home's sensors for detecting visits, and selects the most useful improvement.

The thresholds are set by hand, between the values of complete and deficient simulated sensor sets.
"""

from dataclasses import dataclass
from enum import StrEnum

from ..detectors.base import QualityMetrics
from ..pipeline import Pipeline
from ..units import DAY, HOUR, MINUTE

_MIN_HISTORY = 7 * DAY
_MAX_HISTORY = 14 * DAY
_CACHE_DURATION = 7 * DAY
_RETRY_INTERVAL = DAY

_GOOD_AUC = 0.74
_FAIR_AUC = 0.65
_FAIR_AUC_WITH_DEFICIENCY = 0.72
_MAX_GOOD_EVIDENCE_SCALE = 2
_MIN_ROOMS = 3
_MAX_UNDETECTED_FRACTION = 0.12
_MIN_SIDE_ARRIVALS = 6
_MIN_SIDE_ARRIVAL_FRACTION = 1 / 3
_LONG_HOLD = 2 * MINUTE


class Grade(StrEnum):
    """How well the sensors separate two people from one."""

    GOOD = "good"
    FAIR = "fair"
    POOR = "poor"


class Advice(StrEnum):
    """A deficiency of the sensors, in descending order of importance."""

    DOOR = "door"
    """No entrance has a working sensor."""
    ENTRANCE = "entrance"
    """Visitors often arrive without opening a monitored door."""
    BLIND_SPOT = "blind_spot"
    """The resident is often outside the range of all motion sensors."""
    HOLD = "hold"
    """The motion sensors have a long hold time."""


@dataclass(frozen=True)
class QualityAssessment:
    """The result for one home."""

    grade: Grade
    roc_auc_percent: int
    """The overlay classifier's ROC AUC on held-out days. Chance is 50."""
    advice: Advice | None
    """None if the metrics show no deficiency."""


def _select_advice(metrics: QualityMetrics, room_count: int) -> Advice | None:
    """Return the most important deficiency."""
    if metrics.door_monitored_fraction < 0.5:
        return Advice.DOOR
    arrival_count = metrics.visits_with_opening + metrics.visits_without_opening
    if metrics.visits_without_opening >= max(
        _MIN_SIDE_ARRIVALS, _MIN_SIDE_ARRIVAL_FRACTION * arrival_count
    ):
        return Advice.ENTRANCE
    has_too_few_rooms = room_count < _MIN_ROOMS and metrics.roc_auc < _GOOD_AUC
    if metrics.inactive_fraction >= _MAX_UNDETECTED_FRACTION or has_too_few_rooms:
        return Advice.BLIND_SPOT
    return Advice.HOLD if metrics.mean_hold >= _LONG_HOLD else None


def _assess_metrics(metrics: QualityMetrics, room_count: int) -> QualityAssessment:
    advice = _select_advice(metrics, room_count)
    roc_auc = metrics.roc_auc
    # A long hold time has too little effect to lower the grade.
    is_deficient = advice not in (None, Advice.HOLD)
    if roc_auc < (_FAIR_AUC_WITH_DEFICIENCY if is_deficient else _FAIR_AUC):
        grade = Grade.POOR
    elif roc_auc < _GOOD_AUC or is_deficient or metrics.evidence_scale > _MAX_GOOD_EVIDENCE_SCALE:
        grade = Grade.FAIR
    else:
        grade = Grade.GOOD
    return QualityAssessment(grade, round(100 * roc_auc), advice)


class QualityEvaluator:
    """Caches the assessment in memory for a week, since computing it fits a classifier."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._cache_key: object = None
        self._computed_at = 0
        self._assessment: QualityAssessment | None = None

    def get_assessment(self) -> QualityAssessment | None:
        """Return the assessment.

        It is None unless there is one resident, the method is the automatic one, and every sensor
        has a week of history.
        """
        pipeline = self._pipeline
        cache_key = (pipeline.detector, pipeline.repository.erasure_count)
        max_age = _CACHE_DURATION if self._assessment else _RETRY_INTERVAL
        if cache_key != self._cache_key or not 0 <= pipeline.time - self._computed_at < max_age:
            self._cache_key = cache_key
            self._computed_at = pipeline.time
            metrics = self._measure_quality()
            room_count = len(pipeline.layout.rooms)
            self._assessment = _assess_metrics(metrics, room_count) if metrics else None
        return self._assessment

    def _measure_quality(self) -> QualityMetrics | None:
        layout = self._pipeline.layout
        sources = (
            self._pipeline.preprocessor.sources[key] for key in (*layout.sensors, *layout.doors)
        )
        # Data from before a sensor was added would produce the advice to add it.
        history = HOUR * min(filter(None, (source.hours_known for source in sources)), default=0)
        if history < _MIN_HISTORY or layout.resident_count > 1:
            return None
        return self._pipeline.detector.compute_quality_metrics(min(history, _MAX_HISTORY))
