"""Formats a visit's reasons as English sentences. `word_reasons` is a documented name."""

from visitor_detection.engine.reporting.catalog import MessageCatalog
from visitor_detection.engine.visits.models import Visit


def word_reasons(visit: Visit) -> list[str]:
    """Return one English sentence for each of `visit.reasons`."""
    return list(map(MessageCatalog.for_language("en").format_reason, visit.reasons))
