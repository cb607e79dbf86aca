"""Registers the Assist sentences, and runs their queries on the exposed, readable dwellings."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from homeassistant.auth.permissions.const import POLICY_READ
from homeassistant.components.homeassistant.exposed_entities import (
    async_listen_entity_updates,
    async_should_expose,
)
from homeassistant.config_entries import SIGNAL_CONFIG_ENTRY_CHANGED, ConfigEntry, ConfigEntryChange
from homeassistant.core import CALLBACK_TYPE, Context, HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.script import ScriptRunResult
from homeassistant.helpers.trigger import async_initialize_triggers

from ..const import CONF_PLANS, DOMAIN, LOGGER
from ..coordinator import VisitorConfigEntry
from ..localization import Translator
from ..permissions import (
    ReadPermissions,
    async_get_calendar_entity_id,
    async_get_read_permissions,
    async_has_permission,
)
from ..runtime.clock import get_timestamp
from .conversation_responses import ResponseBuilder


@callback
def async_get_exposed_entries(hass: HomeAssistant, assistant: str) -> list[VisitorConfigEntry]:
    """Return the entries whose Visits calendar is exposed to `assistant`. By default none is."""
    return [
        entry
        for entry in hass.config_entries.async_entries(DOMAIN, include_disabled=False)
        if (calendar := async_get_calendar_entity_id(hass, entry))
        and async_should_expose(hass, assistant, calendar)
    ]


async def async_query_dwellings[T](
    hass: HomeAssistant,
    assistant: str,
    user_id: str | None,
    language: str,
    build_response: Callable[[ResponseBuilder], T],
) -> list[tuple[str, T | str]]:
    """Return the title and the result of `build_response` for each permitted dwelling.

    `user_id` is None for a voice satellite, which may read every exposed dwelling.
    """
    user = await hass.auth.async_get_user(user_id) if user_id else None
    translator = await Translator.async_load(hass, language)
    responses: list[tuple[str, T | str]] = []
    for entry in async_get_exposed_entries(hass, assistant):
        if user_id and not (user and async_has_permission(hass, user, entry, POLICY_READ)):
            continue
        if entry not in hass.config_entries.async_loaded_entries(DOMAIN):
            responses.append((entry.title, translator.translate("voice_not_running")))
            continue
        manager = entry.runtime_data.manager
        serializer = replace(
            manager.create_serializer().with_permissions(ReadPermissions()), translator=translator
        )
        has_planned_visits = (
            bool(entry.options.get(CONF_PLANS))
            and async_get_read_permissions(hass, user, entry).planned_visits
        )
        builder = ResponseBuilder(serializer, has_planned_visits, get_timestamp())
        responses.append(
            (
                entry.title,
                await manager.async_read(
                    lambda _, bound_builder: build_response(bound_builder), builder
                ),
            )
        )
    return responses


CONVERSATION = "conversation"

_CARER_TEMPLATES = {
    "en": "(the|my|her|his|our) (carer|carers|caregiver|caregivers|care worker|nurse)",
    "de": "(der Pflegedienst|die Pflegekraft|die Pflegerin|der Pfleger|die Pflege)",
    "es": "(la cuidadora|el cuidador|la auxiliar|la enfermera|el enfermero)",
    "fr": "(l'aide à domicile|l'auxiliaire de vie|l'infirmière|l'infirmier)",
    "nl": "(de thuiszorg|de verzorger|de verzorgster|de zorg)",
}


def _build_carer_sentences(**day_templates: str) -> list[str]:
    """Return the templates of "did the carer come", given the day's template for each language."""
    carer = _CARER_TEMPLATES
    day = day_templates
    english_end = f"[by|in|round|here|there] [yet|already] {day['en']} [yet|already]"
    german_day = f"[schon] {day['de']} [schon]"
    spanish_verb = "[ya] (ha venido|vino|ha llegado|llegó|ha pasado|pasó|ha estado|estuvo) [ya]"
    dutch_day = f"[al] {day['nl']} [al]"
    return [
        f"did {carer['en']} [already] (come|visit|arrive|call|turn up|show up) {english_end}",
        (
            f"(has|have) {carer['en']} [already]"
            f" (come|been|visited|arrived|called|turned up|shown up) {english_end}"
        ),
        f"(was|were) {carer['en']} (here|there|in) {day['en']}",
        f"(war|ist|kam) {carer['de']} {german_day} (gekommen|da gewesen|vorbei)",
        f"war {carer['de']} {german_day} (da|hier)",
        f"war {day['de']} [schon] {carer['de']} [schon] (da|hier)",
        f"kam {carer['de']} {german_day}",
        f"{spanish_verb} {carer['es']} [ya] {day['es']}",
        f"{spanish_verb} {day['es']} {carer['es']}",
        (
            f"[est-ce que] {carer['fr']} (est|est-elle|est-il) [déjà|bien]"
            f" (venue|venu|passée|passé|arrivée|arrivé) {day['fr']}"
        ),
        f"is {carer['nl']} [er] {dutch_day} (geweest|gekomen|langs geweest|langsgekomen)",
        f"was {carer['nl']} er {dutch_day}",
    ]


# A question about a part of the day gets the whole day's response, which has each visit's time.
INTENTS: dict[str, tuple[list[str], Callable[[ResponseBuilder], str]]] = {
    "today": (
        _build_carer_sentences(
            en="[today|tonight|this morning|this afternoon|this evening|at lunchtime]",
            de="[heute [Morgen|früh|Vormittag|Mittag|Nachmittag|Abend]]",
            es="[hoy|esta mañana|esta tarde|esta noche|a mediodía]",
            fr="[aujourd'hui|ce matin|ce midi|cet après-midi|ce soir]",
            nl="[vandaag|vanochtend|vanmorgen|vanmiddag|vanavond]",
        ),
        lambda builder: builder.describe_planned_visits(builder.today),
    ),
    "yesterday": (
        _build_carer_sentences(
            en="(yesterday [morning|afternoon|evening]|last night)",
            de="gestern [Morgen|früh|Vormittag|Mittag|Nachmittag|Abend]",
            es="(ayer [por la mañana|por la tarde|por la noche]|anoche)",
            fr="hier [matin|midi|après-midi|soir]",
            nl="(gisteren|gisterochtend|gistermorgen|gistermiddag|gisteravond)",
        ),
        lambda builder: builder.describe_planned_visits(builder.today - timedelta(days=1)),
    ),
    "last_visit": (
        [
            "when was the last (visitor|visit) [here|there]",
            "when did the last visitor come",
            "wann war (der letzte Besuch|der letzte Besucher|zuletzt Besuch) [da]",
            "(cuándo|cuando) fue la (última|ultima) visita",
            "(quand était|quand a eu lieu|à quand remonte) la dernière visite",
            "wanneer was (het laatste bezoek|de laatste bezoeker) [er]",
        ],
        ResponseBuilder.describe_last_visit,
    ),
}


async def async_setup_sentences(hass: HomeAssistant, _component: str) -> None:
    """Attach and detach the sentence triggers as dwellings are exposed and hidden.

    Sentence triggers are the only way to add sentences without a file in the user's configuration.
    """
    lock = asyncio.Lock()
    detach: CALLBACK_TYPE | None = None
    triggers = [
        {"platform": CONVERSATION, "id": key, "command": sentences}
        for key, (sentences, _) in INTENTS.items()
    ]

    async def async_respond(variables: dict[str, Any], _: Context | None = None) -> ScriptRunResult:
        trigger = variables["trigger"]
        user_input = trigger["user_input"]
        user_id = user_input["context"]["user_id"]
        language = user_input["language"]
        responses = await async_query_dwellings(
            hass, CONVERSATION, user_id, language, INTENTS[trigger["id"]][1]
        )
        text = " ".join(
            f"{title}: {text}" if len(responses) > 1 else text for title, text in responses
        )
        denied_text = (await Translator.async_load(hass, language)).translate("voice_not_allowed")
        return ScriptRunResult(text or denied_text, None, {})

    async def async_update_triggers() -> None:
        nonlocal detach
        async with lock:
            exposed = async_get_exposed_entries(hass, CONVERSATION)
            if exposed and detach is None:
                detach = await async_initialize_triggers(
                    hass, triggers, async_respond, DOMAIN, DOMAIN, LOGGER.log
                )
            elif detach is not None and not exposed:
                detach()
                detach = None

    @callback
    def schedule_update() -> None:
        hass.async_create_task(async_update_triggers())

    @callback
    def handle_entry_change(_: ConfigEntryChange, entry: ConfigEntry) -> None:
        if entry.domain == DOMAIN:
            schedule_update()

    async_listen_entity_updates(hass, CONVERSATION, schedule_update)
    async_dispatcher_connect(hass, SIGNAL_CONFIG_ENTRY_CHANGED, handle_entry_change)
    await async_update_triggers()
