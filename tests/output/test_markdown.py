"""Text from outside stays text in all that is written for GitHub, and within its limits."""

import re
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gatewright.features.gating.annotations import gate_annotations
from gatewright.features.gating.junit import junit
from gatewright.features.gating.summary import summary
from gatewright.gates.verdict import Verdicts
from gatewright.output.markdown_text import COMMENT_BYTES, SUMMARY_BYTES

PIECES = [
    *"`|\\\n\r *_#>[]~$%,:\0\x1b\u2028\uffff",
    *(
        "```",
        "@all",
        "#12",
        "GH-12",
        "a/b#1",
        "<img src=x>",
        "</details>",
        "<!--",
        "]]>",
        "&#64;all",
    ),
    *("[x](y)", "http://x.y", "www.x.y", "a@b.cd", ":smile:", "::error::x", "##[error]", "word"),
]
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(), min_size=1, max_size=8).map("".join)
QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def verdicts(text, gates=1, cases=1):
    figures, drift = (
        {"passes": 0, "trials": 1, "score": 0},
        dict.fromkeys(("added", "removed", "edited"), [text]),
    )
    case = {"change": "regressed", "before": figures, "after": figures}
    case |= {
        "position": {"file": text, "line": 1},
        **dict.fromkeys(("id", "input", "output", "reason"), text),
    }
    standing = {"id": text, "runs": True, "reason": text, "accepted": text, "recordings": drift}
    standing |= {"lowered": [text], "owed": [text]}
    findings = [{"rule": text, "verdict": "fail", "message": f"`{text}` and {text}"}]
    result = standing | {"verdict": "fail", "findings": findings, "cases": [case] * cases}
    result |= {"surfaces": drift, "command": text, "control": {"fault": "both", "message": text}}
    document = {"format": 1, "trigger": None, "base": text, "skipped": [standing]}
    return Verdicts.model_validate(document | {"gates": [result] * gates})


def parsed(markdown):
    """The kinds of block and inline markup, and the text that is outside code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [token for block in blocks for token in block.children or ()]
    markup = [token.type for token in inline if token.type not in ("text", "code_inline")]
    text = " ".join(token.content for token in inline if token.type == "text")
    return [block.type for block in blocks], markup, text


@QUICK
@given(TEXT)
def test_no_text_changes_the_markup_or_can_be_linked(text):
    *structure, outside = parsed(summary(verdicts(text), SUMMARY_BYTES))
    assert structure == [*parsed(summary(verdicts("plain"), SUMMARY_BYTES))[:2]]
    assert not re.search(r"[@#<$`]|GH-\d|://|www\.|:\w+:", outside)


@QUICK
@given(TEXT)
def test_no_text_leaves_its_annotation_or_spoils_the_xml(text):
    for annotation in gate_annotations(verdicts(text)):
        line = annotation.workflow_command()
        assert re.fullmatch(r"::(error|warning) (\w+=[^,:]*,?)+::[^\r\n]*", line)
        assert "##[" not in line
    assert ElementTree.fromstring(junit(verdicts(text))).get("failures") == "2"


def test_a_huge_check_keeps_to_githubs_limits():
    huge = verdicts("語" * 2000, gates=300, cases=30)
    for most, limit in ((SUMMARY_BYTES, 2**20), (COMMENT_BYTES, 65_000)):
        text = summary(huge, most)
        assert limit / 4 < len(text.encode()) < limit
        assert text.startswith("## ❌ Eval gates: fail") and "More did not fit" in text
        assert "accepts a lower bar" in text and "Recordings changed" in text
    notes = [each.workflow_command() for each in gate_annotations(huge)]
    assert sum(note.startswith("::error") for note in notes) == 10
    assert max(len(note.split("::")[2]) for note in notes) < 4096
