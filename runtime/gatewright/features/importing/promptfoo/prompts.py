"""Read promptfoo's prompts, and turn them into the prompts of an Agent.

An Agent's prompt wraps one `{input}`. Where the tests have several input variables, or none, the
first prompt is filled into each case instead, and the Agent has no prompt.
"""

import re
from collections.abc import Sequence, Set

from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child_items, mapping_of, text_of
from gatewright.features.importing.promptfoo.config import FILE_PREFIX, PromptfooConfig
from gatewright.features.importing.promptfoo.templates import (
    VARIABLE,
    can_be_filled,
    fill_variables,
)

_FILE_NAME = re.compile(r"\S+\.(txt|md|json|ya?ml|j2|py|js)")
_PLAIN_TEXT_SUFFIXES = (".txt", ".md", ".j2")
_PROMPT_SEPARATOR = re.compile(r"(?m)^---\s*$")


def read_prompts(config: PromptfooConfig) -> list[Document]:
    """Return the text of each prompt, with the place in the configuration that gives it."""
    prompts = []
    for entry in child_items(config.document, "prompts"):
        values = mapping_of(entry.value)
        text = text_of(values.get("raw") or values.get("id") or entry.value)
        prompt = Document(text, entry.place)
        if text.startswith(FILE_PREFIX) or _FILE_NAME.fullmatch(text):
            prompts += _read_file_of_prompts(config, prompt)
        else:
            prompts.append(prompt)
    return prompts


def agent_prompts(prompts: Sequence[Document], input_names: Set[str]) -> list[str]:
    """Return the prompts that wrap the one input variable, with `{input}` in its place."""
    if len(input_names) != 1:
        return []
    placeholder = dict.fromkeys(input_names, "{input}")
    texts = [fill_variables(text_of(prompt.value), placeholder) for prompt in prompts]
    return [text for text in texts if "{input}" in text]


def warn_of_prompt_changes(
    conversion: Conversion, prompts: Sequence[Document], input_names: Set[str]
) -> None:
    """Warn of each prompt that is left out, or will not work as it does in promptfoo."""
    for position, (value, place) in enumerate(prompts):
        text = text_of(value)
        if len(input_names) == 1:
            if input_names.isdisjoint(VARIABLE.findall(text)):
                conversion.warn(place, "this prompt is left out: it has no plain variable")
        elif position == 0:
            message = "this prompt is filled into each case, since it has no single variable"
            conversion.warn(place, message, "to change it later, change the cases")
        else:
            conversion.warn(place, "with several variables, only the first prompt is carried over")

        if not can_be_filled(text, input_names):
            message = "filters, tags and variables with no value stay in this prompt as plain text"
            conversion.warn(place, message)


def _read_file_of_prompts(config: PromptfooConfig, reference: Document) -> list[Document]:
    file = config.find_file(reference)
    if file is None:
        return []
    if file.suffix not in _PLAIN_TEXT_SUFFIXES:
        config.conversion.warn(reference.place, "only a prompt that is plain text is carried over")
        return []

    message = f"the prompt is copied, so no gate sees a later change to `{file.name}`"
    hint = "write `{input}` in that file, and name it as the Agent's `prompts.user`"
    config.conversion.warn(reference.place, message, hint)
    texts = _PROMPT_SEPARATOR.split(file.read_text("utf-8-sig", "replace"))
    return [Document(text.strip(), reference.place) for text in texts if text.strip()]
