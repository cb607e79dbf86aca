"""The message catalogue, and the escaping of spreadsheet cells."""

from string import Formatter

import pytest

from visitor_detection.engine.planned_visits.models import Outcome, UncertaintyReason
from visitor_detection.engine.planned_visits.overrides import OverrideType
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.reporting.catalog import LANGUAGES, MessageCatalog
from visitor_detection.engine.reporting.csv_report import escape_cell
from visitor_detection.engine.reporting.messages import explain_outcome
from visitor_detection.engine.visits.corrections import CorrectionType


def get_placeholders(texts):
    return {
        key: {part[1] for part in Formatter().parse(text)} - {None} for key, text in texts.items()
    }


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_has_every_message(language):
    texts = LANGUAGES[language]
    assert get_placeholders(texts) == get_placeholders(LANGUAGES["en"])
    enum_keys = {
        *UncertaintyReason,
        *(f"outcome_{outcome}" for outcome in Outcome),
        *(f"did_{kind}" for kind in (*CorrectionType, *OverrideType)),
    }
    assert enum_keys <= texts.keys()
    assert (len(texts["weekdays"].split()), len(texts["months"].split())) == (7, 12)


def test_unknown_language_falls_back_to_english():
    assert [MessageCatalog.for_language(code).language for code in ("es-419", "pt-BR")] == [
        "es",
        "en",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lunch - Anna", "Lunch - Anna"),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("a,-2; +3\n=4", "a,-2; +3\n=4"),
        ("\t-2", "'\t-2"),
        ("1/2", "'1/2"),
        ("007", "'007"),
    ],
)
def test_formulas_and_numbers_are_escaped(text, expected):
    assert escape_cell(text) == expected


UNSURE = {
    "outcome": "unsure",
    "reason": "weak_evidence",
    "probability": 0.3,
    "planned_start": "2026-03-02T12:30:00+01:00",
    "all_day": False,
    "start": None,
    "by_hand": False,
    "answer": None,
    "previous_answer": None,
    "nobody_home": False,
    "door_stay": None,
    "door_times": [],
    "door_opened": False,
    "last_opening": "2026-03-02T09:10:00+01:00",
}
DOOR_STAY = {"start": "2026-03-02T12:38:00", "end": "2026-03-02T13:08:00", "minutes": 30}
CANNOT_TELL = "The sensors cannot tell whether anyone came."
NO_VISIT = "The sensors saw no visit. They can miss a quiet one."


@pytest.mark.parametrize(
    ("fields", "is_door_current", "expected"),
    [
        (
            {"probability": 0.7, "door_stay": DOOR_STAY},
            False,
            "Probably came: the door opened at 12:38 and 13:08.",
        ),
        (
            {"door_stay": DOOR_STAY},
            False,
            f"The door opened at 12:38 and at 13:08, 30 min apart. {CANNOT_TELL}",
        ),
        (
            {"probability": 0.7, "door_times": [DOOR_STAY["start"]]},
            False,
            "Probably came. The door opened at 12:38.",
        ),
        (
            {"probability": 0.7, "reason": "company_already_there", "door_opened": None},
            False,
            f"{CANNOT_TELL} Another visit was going on.",
        ),
        (
            {"reason": "resident_out", "nobody_home": True},
            True,
            f"Nobody was home at 12:30. The door has not opened since 09:10. {CANNOT_TELL}",
        ),
        (
            {"outcome": "not_seen", "reason": None, "last_opening": "2026-03-01T18:00:00"},
            False,
            f"The door stayed shut; it had last opened at Sun 1 Mar 18:00. {NO_VISIT}",
        ),
    ],
)
def test_explanation_leads_with_what_is_known(fields, is_door_current, expected):
    catalog = MessageCatalog.for_language("en")
    assert explain_outcome(catalog, UNSURE | fields, is_door_current=is_door_current) == expected


@pytest.mark.parametrize("code", ReasonCode)
def test_reason_names_rooms_only_if_included(code):
    catalog = MessageCatalog.for_language("en")
    reason = Reason(code, ("Attic", "Attic"), 2.0, "Text")
    names_room = "{room}" in catalog.texts[f"reason_{code}"]
    assert ("Attic" in catalog.format_reason(reason)) == names_room
    assert "Attic" not in catalog.format_reason(reason, include_rooms=False)
