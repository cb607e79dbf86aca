"""Constants of the Visitor detection integration."""

import logging
from typing import Final

from .engine.units import DAY

DOMAIN: Final = "visitor_detection"
LOGGER = logging.getLogger(__package__)

EVENT: Final = f"{DOMAIN}_event"
PLANNED_VISIT_EVENT_PREFIX: Final = "planned_visit_"
"""The prefix of the bus event types that concern a planned visit."""

EVENT_NOTIFICATION_ACTION: Final = "mobile_app_notification_action"
MAX_HISTORY_AGE: Final = 42 * DAY
"""The maximum age of the recorder history that is read."""

CONF_ROOMS: Final = "rooms"
CONF_DOORS: Final = "doors"
CONF_MEASURE: Final = "measure"
CONF_SENSITIVITY: Final = "sensitivity"
CONF_RESIDENTS_CONFIRMED: Final = "residents_confirmed"
CONF_PLANS: Final = "plans"
CONF_GRACE: Final = "grace"
CONF_MINIMUM_LENGTH: Final = "minimum_length"
CONF_MINIMUM_SHARE: Final = "minimum_share"
CONF_WORDS: Final = "words"
CONF_PERSON: Final = "person"
"""A list of source keys, or a single key in options that release 1.0 stored."""
CONF_RESIDENTS: Final = "residents"
CONF_GUESTS: Final = "guests"
CONF_DOORBELLS: Final = "doorbells"
CONF_COUNTERS: Final = "counters"
CONF_ZONE: Final = "zone"
CONF_IGNORE: Final = "ignore"
CONF_ENTITY_IDS: Final = "entity_ids"
CONF_NAME_SOURCES: Final = "namers"
"""The last entity id, by key, of every source that has ever been able to name a visitor."""
CONF_NEXT_CODE: Final = "next_code"

DATA_PREDECESSORS: Final = "predecessors"
DATA_ZONE: Final = "zone"

METHOD_ENTROPY: Final = "entropy"
HOME_ZONE: Final = "zone.home"
MIN_ROOMS: Final = 2
