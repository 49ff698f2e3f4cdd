"""Change the texts of a trial: to hide its secrets for storing, or to put them back."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.interface.mismatches import (
    Mismatch,
)
from gatewright.runtime.records.hidden_values import Hidden, TrialPart
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.json_texts import map_texts, replacer, texts_in
from gatewright.runtime.records.redaction.marks import Marks
from gatewright.runtime.records.repeated_texts import PackedTrials, TextPacker
from gatewright.runtime.records.trial import Score, Trial, read_trial, trial_json

# The fields that checks read, and the keys in their records that hold no text of the target's.
_FIELDS = ("answer", "trajectory", "exchanges", "visits", "end_state")
_KEYS_WITHOUT_TEXT = {
    *("kind", "ending", "usage", "steps", "seconds"),
    *("unlisted", "key", "kept_grades"),
}
# The fields of an answer or an exchange that no check reads.
_UNCHECKED = ("messages", "reasoning", "verbatim", "user_verbatim")
_IN_PIECES = "a secret was hidden in pieces, so run the trial again"
_MARK_OR_WORD = re.compile(r"\[\w+(?: \d+)?\]|\w+")
# A check may quote a number in a secret, or what is left of the secret after a cut.
_SHORTEST_PIECE = 4
_NUMBER = re.compile(r"\d{2,}")


def change_texts(trial: Trial, change: Callable[[str], str]) -> None:
    """Change each text that the target said or did, in the trial itself."""
    fields = _fields_of(trial)
    for name in _FIELDS:
        if name in fields:
            fields[name] = _changed_record(fields[name], change)
    changed = read_trial(json.dumps(fields))
    for name in _FIELDS:
        setattr(trial, name, getattr(changed, name))


def parts_of(trial: Trial) -> dict[TrialPart, Any]:
    """Return what checks read of a trial, as JSON, without what differs in every run."""
    fields = _fields_of(trial)
    answer = fields.get("answer", {})
    for name in _UNCHECKED:
        answer.pop(name, None)
    exchanges = fields.get("exchanges", [])
    replies = [
        answer.pop("output", None),
        answer.pop("structured_output", None),
        [exchange.pop("output") for exchange in exchanges],
    ]
    for exchange in exchanges:
        for name in _UNCHECKED:
            exchange.pop(name, None)
    steps = fields.get("trajectory", [])
    for step in steps:
        step.pop("usage", None)
    done = [answer, exchanges, steps]
    if "end_state" in fields:
        for observation in fields["end_state"].get("observations", ()):
            observation.pop("log", None)
        done.append(fields["end_state"])
    return {"answer": replies, "calls": trial.called_tools, "steps": done}


def texts_of_parts(trial: Trial) -> dict[TrialPart, str]:
    """Return all the text in each part of a trial."""
    return {name: "\n".join(texts_in(part)) for name, part in parts_of(trial).items()}


def without_secrets(
    trial: Trial, redactor: Redactor, packer: TextPacker | None = None
) -> tuple[Trial, bytes]:
    """Return the trial as it is stored, with a record of what its marks stand for, and its JSON.

    No check reads its conversation, so a secret that is only there needs no record. `packer` is
    that of the file which the trial goes into.
    """
    if trial.conversation is None:
        return _with_marks(trial, redactor)
    stored, line = _with_marks(replace(trial, conversation=None), redactor)
    if stored.hidden and _IN_PIECES in stored.hidden.doubts.values():
        # Its calls hold those pieces too, too far apart to be found.
        return stored, line
    # A replay may have put back a secret that the redactor does not know, from the case's text.
    values = trial.hidden.values if trial.hidden else []
    mark = replacer({value.text: value.mark for value in values if value.text and value.variable})
    conversation = trial.conversation.with_texts_changed(lambda text: redactor.prompt(mark(text)))
    stored.conversation = packer.pack(conversation) if packer else conversation
    return stored, trial_json(stored)


def hide_in_file(file: Path, redactor: Redactor) -> None:
    """Write a file of trials anew if it may hold a secret that was unknown when it was written."""
    with file.open("rb") as lines:
        if not any(map(redactor.may_be_in, lines)):
            return
    write_atomically(file, lines_without_secrets(file, redactor))


def lines_without_secrets(file: Path, redactor: Redactor) -> Iterator[bytes]:
    """Yield the lines of a stored file of trials, with the secrets hidden that are known now.

    Repeated texts are packed anew, since a mark may change how many lines their source has.
    """
    packed = PackedTrials(file)
    packer = TextPacker()
    with file.open("rb") as lines:
        for line in lines:
            if not (b'"conversation":' in line or redactor.may_be_in(line)):
                yield line
                continue
            try:
                yield hidden_again(packed.read(line), redactor, packer)
            except ValidationError:
                yield redactor.content(line)


def hidden_again(stored: Trial, redactor: Redactor, packer: TextPacker) -> bytes:
    """Return the line of a trial that was read from a file, for a new file."""
    # Release 0.1.0 kept no record of its marks, and one of only the new marks would hide those.
    if stored.hidden is None and stored.is_from_0_1 and not stored.conversation:
        _, line = redactor.trial(stored)
    else:
        _, line = without_secrets(stored, redactor, packer)
    return line + b"\n"


def _fields_of(trial: Trial) -> Any:
    """Return a trial as a JSON value, without its conversation."""
    return json.loads(trial_json(replace(trial, conversation=None)))


def _with_marks(trial: Trial, redactor: Redactor) -> tuple[Trial, bytes]:
    if trial.hidden is None:
        stored, line = redactor.trial(trial)
        if stored is trial:
            return stored, line
    hidden = trial.hidden or Hidden()
    # A text that is only shaped like a key stays, as it does in any answer.
    values = [value for value in hidden.values if value.variable or value.text is None]
    # The scores are left out, since a value that was cut for one has its marks already.
    real_text = trial_json(replace(trial, scores=())).decode()
    marks = Marks(redactor, values, real_text=real_text, adds="variables")
    marked = replace(trial, hidden=None)
    change_texts(marked, marks.hide_text)
    marked_texts = texts_of_parts(marked)
    hide_reason = partial(_hidden_reason, marks, "\n".join(marked_texts.values()))
    marked.scores = tuple(_with_reasons_changed(score, hide_reason) for score in trial.scores)
    if trial.sightings:
        marked.sightings = {
            name: [hide_reason(thing) for thing in seen] for name, seen in trial.sightings.items()
        }
    stored, _ = redactor.trial(marked)

    doubts = dict(hidden.doubts)
    for part, text in texts_of_parts(stored).items():
        if text != marked_texts[part]:
            doubts[part] = _IN_PIECES
    used = [
        value for value in marks.values if any(value.mark in text for text in marked_texts.values())
    ]
    if used or doubts:
        stored.hidden = Hidden(used, dict(hidden.grades), doubts)
    return stored, trial_json(stored)


def ready_to_send(trial: Trial, redactor: Redactor) -> Trial:
    """Return an unscored trial without secrets, for another machine to put back those it knows."""
    notes = trial.hidden or Hidden()
    stand_ins = {
        value.given: value.mark
        for value in notes.values
        if value.given and value.given != value.text
    }
    if stand_ins:
        change_texts(trial, replacer(stand_ins))
    sent, _ = without_secrets(trial, redactor)
    hidden = sent.hidden or Hidden()
    values = []
    for value in {value.mark: value for value in [*notes.values, *hidden.values]}.values():
        text = None if value.variable else value.text
        given = value.mark if value.mark in stand_ins.values() else None
        values.append(replace(value, text=text, given=given))
    if values or hidden.doubts:
        marks = [mark for mark in notes.replayed_marks if mark in stand_ins.values()]
        sent.hidden = Hidden(values, doubts=hidden.doubts, replayed_marks=marks)
    return sent


def _hidden_reason(marks: Marks, visible_text: str, reason: str) -> str:
    """Hide a trial's secrets in a check's reason, with the pieces that only they can explain."""
    held = [value for value in marks.values if value.mark in visible_text]

    def hidden_piece(match: re.Match[str]) -> str:
        for value in held:
            if _is_piece_of(match[0], value.text or "") and match[0] not in visible_text:
                return value.mark
        return match[0]

    return _MARK_OR_WORD.sub(hidden_piece, marks.hide_text(reason))


def _is_piece_of(word: str, secret: str) -> bool:
    if len(word) >= _SHORTEST_PIECE:
        return word in secret
    return word in _NUMBER.findall(secret)


def _with_reasons_changed(score: Score, change: Callable[[str], str]) -> Score:
    changed = replace(score, reason=change(score.reason))
    if score.parts:
        changed.parts = {
            name: replace(part, reason=change(part.reason)) for name, part in score.parts.items()
        }
    changed.details = map_texts(score.details, change)
    if score.mismatches:
        changed.mismatches = [_with_texts_changed(each, change) for each in score.mismatches]
    return changed


def _with_texts_changed(mismatch: Mismatch, change: Callable[[str], str]) -> Mismatch:
    fields = asdict(mismatch)
    texts: dict[str, Any] = {
        name: change(value) for name, value in fields.items() if isinstance(value, str)
    }
    return replace(mismatch, **texts)


def _changed_record(record: Any, change: Callable[[str], str]) -> Any:
    if isinstance(record, list):
        return [_changed_record(item, change) for item in record]
    changed = {}
    for key, value in record.items():
        if key in _KEYS_WITHOUT_TEXT:
            changed[key] = value
        elif key in ("used", "changes", "observations"):
            changed[key] = _changed_record(value, change)
        else:
            changed[key] = map_texts(value, change)
    return changed
