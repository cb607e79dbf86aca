"""Regular expressions that classify entities by name, in the five supported languages.

The patterns match slugs, such as `front_door_contact`.
"""

import re


def _compile_keywords(substrings: str, whole_words: str = "") -> re.Pattern[str]:
    """Return a pattern that matches `substrings` anywhere and `whole_words` only as words."""
    return re.compile(substrings + (rf"|(?<![a-z])({whole_words})(?![a-z])" if whole_words else ""))


MOTION = _compile_keywords(
    "motion|occupancy|presen|prasenz|beweg|mouvement|movimiento|mmwave", "pir|radar"
)
_DIAGNOSTIC_KEYWORDS = _compile_keywords(
    "battery|charging|connect(ed|ion|ivity)|moisture|problem|running|smoke|tamper|workday",
    "gas|leak|online|plug|power|status|update",
)
DIAGNOSTIC = re.compile(rf"({_DIAGNOSTIC_KEYWORDS.pattern})(?!.*({MOTION.pattern}))")
"""The last keyword decides: `hall_motion_battery` matches, and `gas_stove_motion` does not."""
DOOR = _compile_keywords(
    "(?<!out)(?<!in)door|(?<!era)tue?r(?![a-z])|puerta|deur|contact|kontakt", "porte"
)
MAIN_ENTRANCE = _compile_keywords(
    "front(?!_?room)|main_door|street_door|entr(ance|ee|ada)|principal|haustu|wohnungstu|eingang"
    "|voordeur|ingang",
    "entry(way)?",
)
OTHER_ENTRANCE = _compile_keywords(
    "(back|side)_?door|exteri|porch|hintertu|achterdeur|buitendeur|trasera|arriere",
    "rear(?!_room)",
)
HALL = _compile_keywords(
    "hall|foyer|flur|diele|recibidor|couloir|entr(ance|ee|ada)|eingang", "hal|entry(way)?"
)
INNER_ROOM = _compile_keywords(
    "room|lounge|living|kitchen|study|office|pantry|zimmer|kuche|kueche|salon|cuisine|cocina"
    "|bureau|kamer|keuken"
)
PRIVATE_ROOM = _compile_keywords(
    "(bed|bath)_?room|toilet|schlaf|chambre|salle_de_bain|dormitorio|slaapkamer"
    "|badkamer|badezimmer",
    "wc|bad|bano",
)
NOT_A_DOORWAY = _compile_keywords(
    "window|fridge|refrigerator|freezer|washer|washing|dryer|microwave|cabinet|cupboard|closet"
    "|wardrobe|drawer|mailbox|letterbox|driver|passenger|trunk|charge|child|fenster|schrank"
    "|briefkasten|fenetre|frigo|placard|ventana|nevera|armario|raam|kast",
    "car|oven|safe|shed|gate|flap",
)
OUTDOORS = _compile_keywords(
    "garden(?!_room)|yard|outside|outdoor|driveway|patio|porch|terra[csz]|balcon|balkon|aussen"
    "|einfahrt|jardin|exteri|tuin(?!kamer)|buiten|oprit",
    "garten",
)
DOORBELL = _compile_keywords("door_?bell|klingel|sonnette|timbre|deurbel")
RING = re.compile(rf"({DOORBELL.pattern}|_(ding|ring(ing)?|visitor|button|press(ed)?))(_\d+)?$")
COUNT = _compile_keywords(
    "(people|persons?|occupants?|occupancy|target)_(count|number)|number_of_(people|persons|occup)"
    "|personen_?(an)?zahl|anzahl_personen|nombre_de_personnes|numero_de_personas|aantal_personen"
)
PARTIAL_COUNT = _compile_keywords("moving|still|zone|total|today|daily")
VISITOR = _compile_keywords(
    "carer|caregiver|nurse|cleaner|visitor|guest|pflege|besuch|infirm|soignant|visiteur|cuidador"
    "|enfermer|visita|thuiszorg|verzorg|bezoek"
)


def infer_room_name(entity_id: str) -> str:
    """Return the room that `entity_id` names: "hall" for `hall_motion` and `hall_motion_2`."""
    name = entity_id.partition(".")[2]
    return re.sub(rf"_({MOTION.pattern}).*", "", name).replace("_", " ")
