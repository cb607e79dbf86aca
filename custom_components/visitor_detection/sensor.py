"""Sensors for the status, the occupancy, the entropy measures and the visit totals."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
import math
from typing import Any, override

from homeassistant.components.sensor import (
    SensorDeviceClass,
    SensorEntity,
    SensorEntityDescription,
    SensorStateClass,
)
from homeassistant.const import PERCENTAGE, STATE_UNAVAILABLE, Platform, UnitOfTime
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback
from homeassistant.helpers.typing import StateType
from homeassistant.util import dt as dt_util

from .const import CONF_MEASURE, CONF_PLANS, DOMAIN
from .coordinator import VisitorConfigEntry
from .engine.aggregates import PeriodTotals, TrendDirection, VisitTotal
from .engine.detectors.base import Occupancy
from .engine.detectors.baselines.hourly_measures import Measure
from .engine.discovery.sensor_quality import Grade
from .engine.engine import EngineStatus
from .engine.reporting.serializers import format_timestamp
from .engine.units import HOUR, MINUTE
from .entity import VisitorEntity
from .runtime.snapshot import Snapshot, get_status_reason

PARALLEL_UPDATES = 0


@dataclass(frozen=True, kw_only=True)
class VisitorSensorDescription(SensorEntityDescription):
    """Describes a sensor and how to compute its state and attributes from a snapshot."""

    value_fn: Callable[[Snapshot], StateType | datetime]
    attributes_fn: Callable[[Snapshot], dict[str, Any] | None] = lambda _: None


def _get_hours(amount: VisitTotal) -> float | None:
    """Return the hours, to the nearest minute.

    The third decimal is rounded up, because the frontend truncates hours to whole minutes.
    """
    if amount.seconds is None:
        return None
    return math.ceil(1000 * round(amount.seconds / MINUTE) * MINUTE / HOUR) / 1000


def _get_visit_count(amount: VisitTotal) -> int | None:
    return amount.count


def _describe_entropy_sensor(key: str, measure: Measure) -> VisitorSensorDescription:
    return VisitorSensorDescription(
        key=key,
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
        value_fn=lambda snapshot: snapshot.hour.values[measure] if snapshot.hour else None,
    )


def _describe_threshold_sensor(measure: Measure) -> VisitorSensorDescription:
    return VisitorSensorDescription(
        key="threshold",
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
        value_fn=lambda snapshot: snapshot.hour.thresholds.get(measure) if snapshot.hour else None,
        attributes_fn=lambda _: {CONF_MEASURE: measure.value},
    )


def _describe_total_sensor(
    key: str,
    get_totals: Callable[[Snapshot], PeriodTotals],
    get_value: Callable[[VisitTotal], StateType],
    **kwargs: Any,
) -> VisitorSensorDescription:
    """Return the description of a total, with its planned and other parts as attributes."""
    return VisitorSensorDescription(
        key=key,
        value_fn=lambda snapshot: get_value(get_totals(snapshot).all),
        attributes_fn=lambda snapshot: {
            "planned": get_value(get_totals(snapshot).planned),
            "other": get_value(get_totals(snapshot).unplanned),
            "complete": get_totals(snapshot).is_complete,
        },
        **kwargs,
    )


def _describe_days_since_sensor(
    key: str, get_value: Callable[[Snapshot], int | None], **kwargs: Any
) -> VisitorSensorDescription:
    return VisitorSensorDescription(
        key=key,
        native_unit_of_measurement=UnitOfTime.DAYS,
        state_class=SensorStateClass.MEASUREMENT,
        value_fn=get_value,
        **kwargs,
    )


def _get_today_totals(snapshot: Snapshot) -> PeriodTotals:
    return snapshot.summary.today


def _get_week_totals(snapshot: Snapshot) -> PeriodTotals:
    return snapshot.summary.week


def _get_trend_attributes(snapshot: Snapshot) -> dict[str, Any]:
    trend = snapshot.summary.trend
    return {
        "hours": None if trend.seconds is None else round(trend.seconds / HOUR, 1),
        "usual_hours": None
        if trend.baseline_seconds is None
        else round(trend.baseline_seconds / HOUR, 1),
        "weeks": trend.week_count,
    }


def _get_quality_attributes(snapshot: Snapshot) -> dict[str, Any] | None:
    if (assessment := snapshot.assessment) is None:
        return None
    advice = assessment.advice.value if assessment.advice else None
    return {"separation": assessment.roc_auc_percent, "advice": advice}


def _get_occupancy_attributes(snapshot: Snapshot) -> dict[str, Any] | None:
    if snapshot.empty_since is None:
        return None
    return {"since": format_timestamp(snapshot.empty_since, dt_util.get_default_time_zone())}


def _get_last_visit_start(snapshot: Snapshot) -> datetime | None:
    visit = snapshot.summary.last_visit
    return datetime.fromisoformat(visit["start"]) if visit else None


_DAILY_OPTIONS: dict[str, Any] = {"state_class": SensorStateClass.TOTAL}
_WEEKLY_OPTIONS: dict[str, Any] = {"state_class": SensorStateClass.MEASUREMENT}
_DURATION_OPTIONS: dict[str, Any] = {
    "device_class": SensorDeviceClass.DURATION,
    "native_unit_of_measurement": UnitOfTime.HOURS,
    "suggested_display_precision": 3,
}

STATUS = VisitorSensorDescription(
    key="status",
    device_class=SensorDeviceClass.ENUM,
    options=[status.value for status in EngineStatus],
    value_fn=lambda snapshot: snapshot.status.value,
)
DESCRIPTIONS = (
    _describe_entropy_sensor("shannon_entropy", Measure.SHEN),
    _describe_entropy_sensor("permutation_entropy", Measure.PEREN),
    _describe_entropy_sensor("multiscale_entropy", Measure.MPE),
    VisitorSensorDescription(
        key="last_visit",
        device_class=SensorDeviceClass.TIMESTAMP,
        value_fn=_get_last_visit_start,
        # `state_class` hides the sensor from the logbook, which would list it at each reload.
        attributes_fn=lambda snapshot: (snapshot.summary.last_visit or {}) | {"state_class": None},
    ),
    VisitorSensorDescription(
        key="probability",
        native_unit_of_measurement=PERCENTAGE,
        state_class=SensorStateClass.MEASUREMENT,
        value_fn=lambda snapshot: snapshot.percent,
    ),
    VisitorSensorDescription(
        key="occupancy",
        device_class=SensorDeviceClass.ENUM,
        options=[occupancy.value for occupancy in Occupancy],
        value_fn=lambda snapshot: snapshot.occupancy.value if snapshot.occupancy else None,
        attributes_fn=_get_occupancy_attributes,
    ),
    _describe_total_sensor("visits_today", _get_today_totals, _get_visit_count, **_DAILY_OPTIONS),
    _describe_total_sensor("visits_week", _get_week_totals, _get_visit_count, **_WEEKLY_OPTIONS),
    _describe_total_sensor(
        "company_today", _get_today_totals, _get_hours, **_DAILY_OPTIONS, **_DURATION_OPTIONS
    ),
    _describe_total_sensor(
        "company_week", _get_week_totals, _get_hours, **_WEEKLY_OPTIONS, **_DURATION_OPTIONS
    ),
    _describe_days_since_sensor(
        "days_since_visit", lambda snapshot: snapshot.summary.days_since_visit
    ),
    VisitorSensorDescription(
        key="company_trend",
        device_class=SensorDeviceClass.ENUM,
        options=[direction.value for direction in TrendDirection],
        value_fn=lambda snapshot: snapshot.summary.trend.direction,
        attributes_fn=_get_trend_attributes,
    ),
    VisitorSensorDescription(
        key="sensor_quality",
        device_class=SensorDeviceClass.ENUM,
        options=[grade.value for grade in Grade],
        value_fn=lambda snapshot: snapshot.assessment.grade.value if snapshot.assessment else None,
        attributes_fn=_get_quality_attributes,
    ),
)
PLANNED_CARE_DESCRIPTIONS = (
    VisitorSensorDescription(
        key="care_week",
        value_fn=lambda snapshot: _get_hours(_get_week_totals(snapshot).planned),
        **_WEEKLY_OPTIONS,
        **_DURATION_OPTIONS,
    ),
    VisitorSensorDescription(
        key="other_company_week",
        value_fn=lambda snapshot: _get_hours(_get_week_totals(snapshot).unplanned),
        **_WEEKLY_OPTIONS,
        **_DURATION_OPTIONS,
    ),
    _describe_days_since_sensor(
        "days_since_other_visit",
        lambda snapshot: snapshot.summary.days_since_other_visit,
        attributes_fn=lambda snapshot: {"planned_visits": snapshot.summary.calls_since_other_visit},
    ),
)


async def async_setup_entry(
    hass: HomeAssistant,
    entry: VisitorConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the sensors. Those for planned visits exist only while the entry has a plan source."""
    measure = Measure(entry.options.get(CONF_MEASURE, Measure.MPE))
    descriptions = [*DESCRIPTIONS, _describe_threshold_sensor(measure)]
    if entry.options.get(CONF_PLANS):
        descriptions += PLANNED_CARE_DESCRIPTIONS
    else:
        registry = er.async_get(hass)
        for description in PLANNED_CARE_DESCRIPTIONS:
            unique_id = f"{entry.entry_id}_{description.key}"
            if entity_id := registry.async_get_entity_id(Platform.SENSOR, DOMAIN, unique_id):
                registry.async_remove(entity_id)
    coordinator = entry.runtime_data
    async_add_entities(
        [
            StatusSensor(coordinator, STATUS),
            *(VisitorSensor(coordinator, description) for description in descriptions),
        ]
    )


class VisitorSensor(VisitorEntity, SensorEntity):
    """A sensor whose value is computed from the coordinator's snapshot."""

    entity_description: VisitorSensorDescription

    @property
    @override
    def _state_inputs(self) -> tuple[object, ...]:
        return self.native_value, self.extra_state_attributes, self.last_reset

    @property
    @override
    def native_value(self) -> StateType | datetime:
        return self.entity_description.value_fn(self.coordinator.data)

    @property
    @override
    def extra_state_attributes(self) -> dict[str, Any] | None:
        return self.entity_description.attributes_fn(self.coordinator.data)

    @property
    @override
    def last_reset(self) -> datetime | None:
        if self.state_class is not SensorStateClass.TOTAL:
            return None
        return dt_util.utc_from_timestamp(_get_today_totals(self.coordinator.data).start)


class StatusSensor(VisitorSensor):
    """Shows whether detection is running and, if it is not, the reason."""

    @property
    @override
    def extra_state_attributes(self) -> dict[str, Any]:
        snapshot = self.coordinator.data
        manager = self.coordinator.manager
        states = (self.hass.states.get(manager.entity_ids[key]) for key in manager.layout.sensors)
        has_unavailable_sensor = any(
            state is None or state.state == STATE_UNAVAILABLE for state in states
        )
        attributes: dict[str, Any] = {}
        if reason := get_status_reason(snapshot, has_unavailable_sensor):
            attributes["reason"] = reason
        if snapshot.training_needs:
            attributes["needs"] = snapshot.training_needs
            attributes["hours_left"] = snapshot.training_hours_left
        return attributes
