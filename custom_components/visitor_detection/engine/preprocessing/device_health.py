"""Detects a resident's phone that is stuck away, and a people counter that reads too high."""

from dataclasses import dataclass
from typing import ClassVar

from .persistence import PersistentState

_MOTION_WINDOW_HOURS = 14 * 24
_MAX_EMPTY_MOTION_RATIO = 0.6
"""The most motion that pets and false triggers cause, as a fraction of the usual motion."""
_MIN_OCCUPIED_HOURS = 8
_MAX_REPORT_AGE_HOURS = 72
_COUNTER_WINDOW_SAMPLES = 7 * 24 * 6
_MIN_EXCESS_FRACTION = 0.15
_MIN_ZERO_FRACTION = 0.05


@dataclass(slots=True)
class PhoneHealth(PersistentState):
    """A CUSUM test for a home that is as active as usual while all residents are reported away."""

    TIME_FIELDS: ClassVar = ("detected_at",)

    detected_at: float = 0.0
    """When the phone was found to be stuck, or 0 while it is trusted."""
    usual_motion: float = 8.0
    """The mean number of minutes with motion in an hour in which the phone is at home."""
    hours_at_home: int = 0
    hours_away: int = 0
    occupied_hours: float = 0.0
    """The test statistic. An hour adds at most 1, so that a short, busy visit cannot trip it."""

    @property
    def is_outdated(self) -> bool:
        """Whether the away report is too old to use while other residents hide its errors."""
        return self.hours_away > _MAX_REPORT_AGE_HOURS

    def reset(self) -> None:
        """Trust the phone again, because it has reported being at home."""
        self.detected_at = self.occupied_hours = 0.0
        self.hours_away = 0

    def add_hour_at_home(self, motion_minutes: int) -> None:
        """Update `usual_motion`, whose initial value has the weight of one day."""
        self.hours_at_home = min(self.hours_at_home + 1, _MOTION_WINDOW_HOURS)
        self.usual_motion += (motion_minutes - self.usual_motion) / (self.hours_at_home + 24)

    def add_hour_away(self, now: float, motion_minutes: int, all_away: bool) -> None:
        """Add an hour to the test. Motion is evidence only if `all_away`."""
        self.hours_away += 1
        if all_away:
            excess = motion_minutes / max(self.usual_motion, 1) - _MAX_EMPTY_MOTION_RATIO
            self.occupied_hours = max(0.0, self.occupied_hours + min(excess, 1))
            if self.occupied_hours >= _MIN_OCCUPIED_HOURS:
                self.detected_at = self.detected_at or now


@dataclass(slots=True)
class CounterHealth(PersistentState):
    """The fractions of about the last week that a counter spent in each range of values."""

    TIME_FIELDS: ClassVar = ("detected_at",)

    detected_at: float = 0.0
    """When the counter was found to read too high, or 0 while it is trusted."""
    zero_fraction: float = 0.0
    plausible_fraction: float = 0.0
    """At least one person, and no more than the residents."""
    excess_fraction: float = 0.0

    def add_sample(self, now: float, count: int, resident_count: int) -> None:
        """Add the `count` of one check, every 10 minutes, and update `detected_at`.

        The counter is faulty if it often exceeds `resident_count`, and either never reads 0 or
        sees the residents less often without a visitor than with one.
        """
        weight = 1 / _COUNTER_WINDOW_SAMPLES
        is_plausible = 0 < count <= resident_count
        self.zero_fraction += weight * ((count == 0) - self.zero_fraction)
        self.plausible_fraction += weight * (is_plausible - self.plausible_fraction)
        self.excess_fraction += weight * ((count > resident_count) - self.excess_fraction)
        hysteresis = 0.5 if self.detected_at else 1
        is_faulty = self.excess_fraction > hysteresis * _MIN_EXCESS_FRACTION and (
            self.zero_fraction < _MIN_ZERO_FRACTION
            or self.excess_fraction > 2 * hysteresis * self.plausible_fraction
        )
        self.detected_at = (self.detected_at or now) if is_faulty else 0.0
