"""The message catalogue for reasons, outcomes, notices and the report, in each language."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ...reasons import Reason
from . import de, en, es, fr, nl

LANGUAGES = {
    "de": de.MESSAGES,
    "en": en.MESSAGES,
    "es": es.MESSAGES,
    "fr": fr.MESSAGES,
    "nl": nl.MESSAGES,
}
_MIN_MINUTES_WITH_HOURS = 120


@dataclass(frozen=True, slots=True)
class MessageCatalog:
    """The messages of one language."""

    language: str
    texts: Mapping[str, str]

    @staticmethod
    def for_language(language: str) -> MessageCatalog:
        """Return the catalogue for a language tag such as "de-CH". The fallback is English."""
        code = language.partition("-")[0].lower()
        return (
            MessageCatalog(code, LANGUAGES[code])
            if code in LANGUAGES
            else MessageCatalog("en", en.MESSAGES)
        )

    def translate(self, key: str, **values: object) -> str:
        """Return the message `key` with its placeholders replaced by `values`."""
        return self.texts[key].format_map(values)

    def format_date(self, iso_time: str, key: str = "date") -> str:
        """Return the date of `iso_time` in the format that the message `key` defines."""
        day = datetime.fromisoformat(iso_time)
        weekday = self.texts["weekdays"].split()[day.weekday()]
        month = self.texts["months"].split()[day.month - 1]
        return self.translate(key, weekday=weekday, day=day.day, month=month, year=day.year)

    def format_time(self, iso_time: str, reference_time: str = "") -> str:
        """Return the clock time of `iso_time`, with its date unless `reference_time` has it too."""
        clock_time = format_clock_time(iso_time)
        if iso_time[:10] == reference_time[:10]:
            return clock_time
        return self.translate("date_time", date=self.format_date(iso_time), time=clock_time)

    def format_duration(self, minutes: int) -> str:
        """Return a duration such as "45 min" or, from two hours, "2 h 05 min"."""
        if minutes < _MIN_MINUTES_WITH_HOURS:
            return self.translate("minutes", minutes=minutes)
        return self.translate("hours_minutes", hours=minutes // 60, minutes=minutes % 60)

    def format_reason(self, reason: Reason, *, include_rooms: bool = True) -> str:
        """Return the sentence for `reason`. It names no room unless `include_rooms` is True."""
        key = f"reason_{reason.code}"
        template = self.texts[key] if include_rooms else self.texts.get(f"{key}_unnamed")
        return reason.format_template(template or self.texts[key], self.texts["decimal_mark"])


def format_clock_time(iso_time: str) -> str:
    """Return the hours and minutes of `iso_time` as "HH:MM"."""
    return iso_time[11:16]
