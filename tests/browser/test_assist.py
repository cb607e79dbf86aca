"""Tests that Home Assistant's default agent understands the documented questions."""

import re

from tools.instance import REPOSITORY_ROOT
from tools.instance.api import wait_until

DOCUMENTATION = (REPOSITORY_ROOT / "docs/automations.md").read_text("utf-8")
LANGUAGES = {
    "English": ("en", "care plan", "sensors"),
    "German": ("de", "Pflegeplan", "Sensoren"),
    "Spanish": ("es", "plan de cuidados", "sensores"),
    "French": ("fr", "planning de soins", "capteurs"),
    "Dutch": ("nl", "zorgplan", "sensoren"),
}
VARIANTS = {
    "en": ("Did the carer come this morning?", "Has the carer come yet today?"),
    "de": ("War der Pflegedienst heute Morgen da?", "War heute schon der Pflegedienst da?"),
    "es": ("¿Ya ha venido la cuidadora esta mañana?",),
    "fr": ("L'aide à domicile est-elle déjà passée ce matin ?",),
    "nl": ("Is de thuiszorg vanochtend al geweest?",),
}


def test_assist_answers_only_after_calendar_is_exposed(trained_instance, tmp_path):
    instance = trained_instance.copy(tmp_path / "config")
    with (instance.config_directory / "configuration.yaml").open("a") as configuration:
        configuration.write("conversation:\n")
    with instance:
        api = instance.api
        api.wait_until_watching()

        def ask_assist(text, language="en"):
            result = api.send_command("conversation/process", text=text, language=language)
            return result["response"]["speech"]["plain"]["speech"]

        assert "sensors" not in ask_assist("When was the last visitor?")
        api.send_command(
            "homeassistant/expose_entity",
            assistants=["conversation"],
            entity_ids=[api.entities["visits"]],
            should_expose=True,
        )
        wait_until(lambda: "sensors" in ask_assist("When was the last visitor?"))
        last_start = api.get_visits(0, instance.now)[-1]["start"][11:16]
        for name, (language, plan_word, sensors_word) in LANGUAGES.items():
            carer_question, visitor_question = re.search(
                rf"\| {name} \| (.*) \| (.*) \|", DOCUMENTATION
            ).groups()
            for question in (
                re.sub(r" \(.*\)", "", carer_question),
                re.sub("[()]", "", carer_question),
                *VARIANTS[language],
            ):
                assert plan_word in ask_assist(question, language)
            assert re.search(
                f"{sensors_word}.*{last_start}", ask_assist(visitor_question, language)
            )
    assert instance.log_problems == []
