"""Simulates homes. The seed determines the residents, their habits and the sensors."""

from .recording import Recording, simulate
from .scenario import FLOOR_PLANS, RESIDENT_PROFILES, SENSOR_KINDS, Scenario

__all__ = ["FLOOR_PLANS", "RESIDENT_PROFILES", "SENSOR_KINDS", "Recording", "Scenario", "simulate"]
