"""Compares detected visits with the true visits of a simulated home."""

from visitor_detection.engine.units import HOUR

MIN_INTERSECTION_OVER_UNION = 0.3


def compute_overlap(detected, actual):
    return max(0, min(detected.end_or_inf, actual.end) - max(detected.start, actual.start))


def is_match(detected, actual):
    union = max(detected.end_or_inf, actual.end) - min(detected.start, actual.start)
    return compute_overlap(detected, actual) > MIN_INTERSECTION_OVER_UNION * union


def count_matches(detected_visits, actual_visits):
    """Return how many of `actual_visits` match a detected visit."""
    return sum(
        any(is_match(detected, actual) for detected in detected_visits) for actual in actual_visits
    )


def compute_false_hours(detected_visits, actual_visits):
    """Return the hours of ended `detected_visits` that lie outside `actual_visits`."""
    false_seconds = sum(
        detected.end
        - detected.start
        - sum(compute_overlap(detected, actual) for actual in actual_visits)
        for detected in detected_visits
        if detected.end is not None
    )
    return false_seconds / HOUR
