"""Translation files have the same keys and placeholders as the English one."""

import json
from pathlib import Path
import re

import pytest

INTEGRATION = Path(__file__).parents[2] / "custom_components/visitor_detection"


def flatten_translations(tree, path=()):
    if isinstance(tree, str):
        return {path: tree}
    return {
        k: v
        for name, part in tree.items()
        for k, v in flatten_translations(part, (*path, name)).items()
    }


def load_translations(language):
    return flatten_translations(
        json.loads((INTEGRATION / f"translations/{language}.json").read_text("utf-8"))
    )


@pytest.mark.parametrize("language", ["de", "es", "fr", "nl"])
def test_keys_and_placeholders_match_english(language):
    def get_placeholders(texts):
        return {key: set(re.findall(r"\{(\w+)\}", text)) for key, text in texts.items()}

    english = load_translations("en")
    translated = load_translations(language)
    assert get_placeholders(translated) == get_placeholders(english)
    assert sum(translated[key] == text for key, text in english.items()) < len(english) / 5


def test_card_uses_only_existing_translation_keys():
    source = "".join(path.read_text("utf-8") for path in INTEGRATION.glob("frontend/*.js"))
    texts = load_translations("en")
    prefixes = dict(re.findall(r'^const ([A-Z]+) = "([a-z_]+\.[\w.]+)";', source, re.MULTILINE))
    shared = dict(re.findall(r'^  (\w+): [`"](.*\..*)[`"],$', source, re.MULTILINE))
    for path in shared.values():
        assert tuple(path.replace("${", "{").format(**prefixes).split(".")) in texts

    card_keys = {path[1].removeprefix("card_") for path in texts if path[0] == "common"}
    used_keys = set(re.findall(r'(?:(?<!/)words\.|say\(")([a-z_]+)\b', source))
    assert used_keys
    assert used_keys <= card_keys | set(shared)
