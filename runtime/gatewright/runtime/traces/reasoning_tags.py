"""Tell the thoughts that a model writes into its text from its answer.

Tags count only where a model would put them. An answer that talks about them, in prose, code or
JSON, stays whole.
"""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from gatewright.spec.patterns import lazy_regex

# Each opening tag, in lower case, with its closing tag.
_CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<thoughts>": "</thoughts>",
    "<reasoning>": "</reasoning>",
    "<scratchpad>": "</scratchpad>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
}
# Answers in XML have fields with these names, so they mark thoughts only at the start of a text.
_ALSO_FIELD_NAMES = ("<thought>", "<thoughts>", "<reasoning>", "<scratchpad>")
# Some models put their answer between tokens of its own.
_ANSWER_TOKENS = {
    "<|begin_of_solution|>": "<|end_of_solution|>",
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
}

_ANY_TAG = "|".join(re.escape(tag) for pair in _CLOSING_TAGS.items() for tag in pair)
_TAG = lazy_regex(_ANY_TAG, re.IGNORECASE | re.ASCII)
# Finds each tag, but passes over code and quotations.
_TAG_OR_QUOTATION = lazy_regex(
    r"(?:^|(?<=>))[ \t]*(?P<fence>`{3,9}|~{3,9})[^`\n]{0,80}\n(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
    r"|``[^`\n]+``|`[^`\n]+`"
    r'|(?<![\w\\])"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    rf"|(?P<tag>{_ANY_TAG})",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)
# What follows a tag that is the subject of a sentence, as in "<think> tags hold reasoning".
_REST_OF_A_MENTION = lazy_regex(
    r"(?:[ .…]{0,5}(?:</|\[/)[A-Za-z:]{1,12}[>\]])?,? "
    r"(?:(?:tag|block|element|token|marker|section)s?|is|are|and|or|marks|opens|starts|begins"
    r"|ends|closes|wraps|holds|means|denotes|indicates|signals|tells)\b"
)
_START_OF_A_MENTION = lazy_regex(
    r"(?i)\b(?:a|an|the|is|are|tag|token|with|by|and|or|as|like|of|to|at|in|until|before|after"
    r"|inside|within|between|using"
    r"|(?:write|emit|use|say|print|output)s?) \Z"
)
# What an agent puts before its model's words.
_ANSWER_LABEL = lazy_regex(
    r"(?i)[\s*#]*(?:(?:here is |here's )?(?:the|my|final) )?"
    r"(?:answer|response|reply|result|assistant|agent|bot|ai|a)(?: is)?\**:[\s*]*"
)
# What starts an answer, and goes on with no sentence about a tag.
_NEW_START = lazy_regex(r"\s*(?:[A-Z][a-z]|[{\[]|```)")
_OPENING_QUOTES = "`'\"“‘«(*"
_SENTENCE_ENDS = ".!?。！？"
_INVISIBLE = "\ufeff\u200b"
_CONTEXT_CHARACTERS = 80

# What `ollama run` prints around thoughts.
_OLLAMA_START = "Thinking...\n"
_OLLAMA_END = "\n...done thinking.\n"

# OpenAI's harmony format. A prompt may have held the first header already.
_HARMONY_HEADER = lazy_regex(
    r"(?:<\|start\|>assistant[^<]{0,200})?<\|channel\|>(\w{1,20})"
    r"[^<]{0,200}(?:<\|constrain\|>[^<]{0,40})?<\|message\|>"
)
_HARMONY_ENDS = ("<|end|>", "<|return|>", "<|call|>")
_HARMONY_SWITCH = "<|end|><|start|>assistant<|channel|>final"


class SplitText(NamedTuple):
    """What a model said, in two parts."""

    answer: str
    # None if there were no thoughts. It is empty if there were only their tags.
    reasoning: str | None = None


def split_reasoning(text: str) -> SplitText:
    """Return the answer in a text, and the thoughts. A thought that never ends is no answer."""
    if text.startswith(_OLLAMA_START) and _OLLAMA_END in text:
        thought, _, answer = text.removeprefix(_OLLAMA_START).partition(_OLLAMA_END)
        return SplitText(answer.strip(), thought.strip())
    if not _may_have_marks(text):
        return SplitText(text)
    in_channels = _split_channels(text.strip())
    if in_channels:
        return in_channels
    if not _TAG.search(text) or _is_json(text):
        return SplitText(text)
    return _TagReader(text).split()


def may_have_reasoning(text: str) -> bool:
    """Return False if a text surely has no thoughts. This is quick."""
    return _OLLAMA_END in text or _may_have_marks(text)


def _may_have_marks(text: str) -> bool:
    return "<" in text or "[" in text or "◁" in text or "assistantfinal" in text


def join_thoughts(thoughts: Iterable[str | None]) -> str:
    """Return the thoughts that are not empty, as paragraphs."""
    return "\n\n".join(thought.strip() for thought in thoughts if thought and thought.strip())


class _TagReader:
    """One pass over a text that has tags in it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._answer_parts: list[str] = []
        self._thoughts: list[str] = []
        # Where the last thought ended.
        self._start = 0
        self._first_visible = len(text) - len(text.lstrip(_INVISIBLE).lstrip())
        self._end_of_visible = len(text.rstrip())
        # The opening tags that have marked a thought.
        self._used_tags: set[str] = set()
        # The closing tags that an example or a mention has yet to come to, each with whether its
        # opening tag was in the middle of a sentence.
        self._awaited_tags: dict[str, bool] = {}

    def split(self) -> SplitText:
        """Return the answer and the thoughts."""
        position = 0
        while found := _TAG_OR_QUOTATION.search(self._text, position):
            if found["tag"]:
                self._read_tag(found)
            position = max(found.end(), self._start)
        if not self._thoughts:
            return self._split_after_open_fence()
        answer = "".join([*self._answer_parts, self._text[self._start :]])
        return SplitText(_without_answer_tokens(answer), join_thoughts(self._thoughts))

    def _read_tag(self, found: re.Match[str]) -> None:
        tag = found[0].lower()
        if tag in _CLOSING_TAGS:
            self._read_opening_tag(tag, found)
        elif self._ends_unopened_thought(tag, found):
            self._thoughts.append(self._text[self._start : found.start()])
            self._start = found.end()

    def _read_opening_tag(self, tag: str, found: re.Match[str]) -> None:
        if not self._starts_thought(tag, found):
            self._note_mention(tag, found)
            return
        closing = self._find_closing_tag(_CLOSING_TAGS[tag], found.end())
        self._used_tags.add(tag)
        self._answer_parts.append(self._text[self._start : found.start()])
        self._thoughts.append(self._text[found.end() : closing.start() if closing else None])
        self._start = closing.end() if closing else len(self._text)

    def _note_mention(self, tag: str, found: re.Match[str]) -> None:
        line = self._before(found).rpartition("\n")[2]
        is_in_sentence = bool(line.strip()) and self._text.startswith(" ", found.end())
        self._awaited_tags[_CLOSING_TAGS[tag]] = is_in_sentence

    def _starts_thought(self, tag: str, found: re.Match[str]) -> bool:
        if _REST_OF_A_MENTION.match(self._text, found.end()) and not self._has_answer_after(found):
            return False
        if tag == "[think]" and found[0] != "[THINK]":
            # In any other case it is a word in brackets, or a link.
            return False
        before = self._before(found)
        if found.start() == self._first_visible or (self._thoughts and not before.strip()):
            return True
        if tag in _ALSO_FIELD_NAMES and tag not in self._used_tags:
            return False
        if len(before) == found.start() and _ANSWER_LABEL.fullmatch(before):
            return True
        # An example follows a colon, and a field of XML follows a tag.
        if before.rstrip().endswith((":", ">")) and tag not in self._used_tags:
            return False
        _, newline, line = before.rpartition("\n")
        if newline and not line.strip():
            # Four spaces make a block of code.
            return len(line.expandtabs(4)) < 4
        return self._starts_thought_within_line(tag, found, line)

    def _has_answer_after(self, opening: re.Match[str]) -> bool:
        """Return whether a tag starts the text, and a new sentence follows its closing tag."""
        if opening.start() != self._first_visible:
            return False
        closing = self._find_closing_tag(_CLOSING_TAGS[opening[0].lower()], opening.end())
        if closing is None or _START_OF_A_MENTION.search(self._before(closing)):
            return False
        return bool(_NEW_START.match(self._text, closing.end()))

    def _starts_thought_within_line(self, tag: str, found: re.Match[str], line: str) -> bool:
        if line.endswith(tuple(_OPENING_QUOTES)) or _START_OF_A_MENTION.search(line):
            return False
        ends_sentence = line.rstrip().endswith(tuple(_SENTENCE_ENDS))
        is_set_apart = ends_sentence or self._text.startswith("\n", found.end())
        if tag in self._used_tags and is_set_apart:
            return True
        starts_sentence = self._text[found.end() : found.end() + 1].isupper()
        # Here it must be closed before any other tag comes, and must not be part of a sentence.
        closing = _TAG.search(self._text, found.end())
        if closing is None or closing[0].lower() != _CLOSING_TAGS[tag]:
            return False
        if closing.end() == self._end_of_visible and closing.start() > found.end() + len("..."):
            return True
        if not (is_set_apart or starts_sentence or tag in self._used_tags or line[-1:].isalnum()):
            return False
        return not _goes_on_with_sentence(self._text, closing.end())

    def _find_closing_tag(self, tag: str, start: int) -> re.Match[str] | None:
        """Return the tag that ends a thought, which may itself quote that tag."""
        for found in _TAG.finditer(self._text, start):
            if found[0].lower() == tag and not _is_quoted(found):
                return found
        return None

    def _ends_unopened_thought(self, tag: str, found: re.Match[str]) -> bool:
        """Return whether a closing tag ends a thought whose opening tag was in the prompt."""
        before = self._before(found)
        after = self._text[found.end() : found.end() + _CONTEXT_CHARACTERS]
        has_own_line = before.endswith("\n") and after.startswith("\n")
        if tag in self._awaited_tags:
            was_opened_in_sentence = self._awaited_tags.pop(tag)
            return was_opened_in_sentence and has_own_line
        if has_own_line:
            return True
        if before.endswith(tuple("|/=")):
            return False
        if _is_quoted(found) or _START_OF_A_MENTION.search(before):
            return False
        if _goes_on_with_sentence(self._text, found.end()):
            return False
        if not before[-1:].isspace():
            return True
        if before.rstrip().endswith(":"):
            return False
        is_after_sentence = before.endswith("\n") or before.rstrip().endswith(tuple(_SENTENCE_ENDS))
        return is_after_sentence or after.startswith("\n") or bool(_NEW_START.match(after))

    def _split_after_open_fence(self) -> SplitText:
        """Find a closing tag alone that was passed over, as the thought left a code fence open."""
        thought, tag, answer = self._text.partition("\n</think>\n")
        fences_before = thought.count("```")
        if tag and fences_before % 2 and not answer.count("```") % 2 and "<think>" not in thought:
            return SplitText(answer.strip(), thought.strip())
        return SplitText(self._text)

    def _before(self, found: re.Match[str]) -> str:
        """Return the end of what stands between the last thought and a tag."""
        return self._text[max(self._start, found.start() - _CONTEXT_CHARACTERS) : found.start()]


def _is_quoted(tag: re.Match[str]) -> bool:
    """Return whether a tag has a quotation mark on each side, and the second starts no answer."""
    before = tag.string[tag.start() - 1]
    after = tag.string[tag.end() : tag.end() + 2]
    return before in "`'\"" and after[:1] == before and after[1:] in " \n.,;:)"


def _goes_on_with_sentence(text: str, position: int) -> bool:
    """Return whether what follows a closing tag makes that tag a part of its sentence."""
    if text.startswith(tuple(".,;:)'/|"), position):
        return True
    return _REST_OF_A_MENTION.match(text, position) is not None


def _split_channels(text: str) -> SplitText | None:
    """Split a text in the harmony format, where only the channel `final` is the answer."""
    if text.startswith("analysis") and "assistantfinal" in text:
        # This is what is left when a server drops the special tokens.
        thought, _, answer = text.removeprefix("analysis").rpartition("assistantfinal")
        if thought[:1].strip():
            return SplitText(answer.strip(), thought.strip())
    if not _HARMONY_HEADER.match(text):
        opening, switch, _ = text.partition(_HARMONY_SWITCH)
        if not switch or "<|" in opening or "`" in opening.rpartition("\n")[2] or "```" in opening:
            return None
        if _is_json(text):
            return None
    opening, *channels_and_texts = _HARMONY_HEADER.split(text)
    thoughts = [_without_end_token(opening)]
    answers = []
    for channel, said in zip(channels_and_texts[::2], channels_and_texts[1::2], strict=True):
        if channel == "final":
            answers.append(_without_end_token(said))
        else:
            thoughts.append(_without_end_token(said))
    return SplitText("\n".join(answers), join_thoughts(thoughts))


def _without_end_token(text: str) -> str:
    text = text.strip()
    for token in _HARMONY_ENDS:
        text = text.removesuffix(token)
    return text.strip()


def _without_answer_tokens(answer: str) -> str:
    answer = answer.lstrip(_INVISIBLE).strip()
    for opening, closing in _ANSWER_TOKENS.items():
        if answer.startswith(opening):
            return answer.removeprefix(opening).removesuffix(closing).strip()
    return answer


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
