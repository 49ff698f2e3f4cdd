"""Text from outside stays text in all that is written for GitHub, and within its limits."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gatewright.features.ci.refresh_summary import render_refresh_summary
from gatewright.features.gating.annotations import gate_annotations
from gatewright.features.gating.junit import junit_xml
from gatewright.features.gating.summary import render_summary
from gatewright.gates.refreshing.diff import BaselineDiff
from gatewright.gates.verdict import Verdicts
from gatewright.output.markdown import COMMENT_BYTES, SUMMARY_BYTES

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
    """Return failed gates that have the text wherever one from outside can stand."""
    figures = {"passes": 0, "trials": 1, "score": 0}
    drift = {"added": [text], "removed": [text], "edited": [text]}
    case = {
        "change": "regressed",
        "before": figures,
        "after": figures,
        "position": {"file": text, "line": 1},
        **dict.fromkeys(("id", "input", "output", "reason"), text),
    }
    preflight = {
        "runs": True,
        "recordings": drift,
        "lowered": [text],
        "owed": [text],
        **dict.fromkeys(("id", "reason", "accepted"), text),
    }
    result = {
        **preflight,
        "verdict": "fail",
        "findings": [{"rule": text, "verdict": "fail", "message": f"`{text}` and {text}"}],
        "cases": [case] * cases,
        "surfaces": drift,
        "command": text,
        "control": {"fault": "both", "message": text},
    }
    return Verdicts(format=1, trigger=None, base=text, gates=[result] * gates, skipped=[preflight])


def check_summary(text):
    return render_summary(verdicts(text), SUMMARY_BYTES)


def refresh_summary(text):
    (result,) = verdicts(text).gates
    diff = BaselineDiff(
        id=text,
        file=text,
        changed=True,
        accepted=text,
        cases=result.cases,
        surfaces=result.surfaces,
    )
    return render_refresh_summary([diff], COMMENT_BYTES)


def parsed(markdown):
    """Return the kinds of block and inline markup, and the text that is outside code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [token for block in blocks for token in block.children or ()]
    markup = [token.type for token in inline if token.type not in ("text", "code_inline")]
    text = " ".join(token.content for token in inline if token.type == "text")
    return [block.type for block in blocks], markup, text


@pytest.mark.parametrize("document", [check_summary, refresh_summary])
@QUICK
@given(TEXT)
def test_no_text_changes_the_markup_or_can_be_linked(document, text):
    *structure, outside = parsed(document(text))
    *plain_structure, _ = parsed(document("plain"))
    assert structure == plain_structure
    assert not re.search(r"[@#<$`]|GH-\d|://|www\.|:\w+:", outside)


@QUICK
@given(TEXT)
def test_no_text_leaves_its_annotation_or_spoils_the_xml(text):
    for annotation in gate_annotations(verdicts(text)):
        line = annotation.workflow_command()
        assert re.fullmatch(r"::(error|warning) (\w+=[^,:]*,?)+::[^\r\n]*", line)
        assert "##[" not in line
    assert ElementTree.fromstringlist(junit_xml(verdicts(text))).get("failures") == "2"


def test_a_huge_check_keeps_to_githubs_limits():
    huge = verdicts("語" * 2000, gates=300, cases=30)
    for most, limit in ((SUMMARY_BYTES, 2**20), (COMMENT_BYTES, 65_000)):
        text = render_summary(huge, most)
        assert limit / 4 < len(text.encode()) < limit
        assert text.startswith("## ❌ Eval gates: fail") and "More did not fit" in text
        assert "accepts a lower bar" in text and "Recordings changed" in text
    notes = [each.workflow_command() for each in gate_annotations(huge)]
    assert sum(note.startswith("::error") for note in notes) == 10
    assert max(len(note.split("::")[2]) for note in notes) < 4096
