"""An edit to a manifest changes what it must, and no other byte."""

import random

import pytest
from ruamel.yaml import YAML

from gatewright.compiler.manifest_edits import END, edit_manifest
from gatewright.spec.diagnostics import BadInput


def edited(project, text, *edits, kind="Project", id=None):
    file = project.write("gatewright.yaml", text.encode())
    edit_manifest(file, kind, id, edits)
    return file.read_bytes().decode()


@pytest.mark.parametrize(
    "marked",
    [
        "# Top\n---\nkind: Project  # why\ninclude:\n    - 'a'\n«    - b\n»\n# CI\nci: {}\n---\n",
        "\ufeffk: 1\r\n--- # next\r\nkind: Project\r\ninclude:\r\n- a\r\n«- b\r\n»",
        "kind: Gate\ndescription: Project\n«---\nkind: Project\ninclude:\n  - b\n»",
        '{"kind": "Project", "ci": {}«, include: [b]»}\n',
        "kind: Project\ninclude: [«b»]  # none yet\n",
        "kind: Project\ninclude: [é«, b»]\nwhen: 2024-02-30\nn: [007, 1.50, 0x1F, ~, TRUE]\n",
        "kind: Project\ninclude: [\n  x,  # one\n  a«,»  # two\n«  b\n»]\n",
        "kind: Project\ninclude: [\n  a,  # one\n«  b\n»]\n",
        "kind: Project\t# tab\ninclude:\n  - # hand-written\n    a\n«  - b\n»",
        "kind: Project\nnote: |+\n  text\n     \n\n«include:\n  - b\n»# The end\n",
        "kind: Project\ninclude:« [b]» # soon\n",
        "kind: Project\nnote: |\n  # text\n  # too\n\n«include:\n  - b\n»# The end\n...\n",
        "kind: Project\nci:\n  a: &a 1\n  b: *a\n  # c: 3\n«include:\n  - b\n»",
    ],
)
def test_only_the_new_text_is_written(project, marked):
    """What stands between « and » is the text that the edit must add."""
    before = "".join(marked.replace("»", "«").split("«")[::2])
    after = marked.replace("«", "").replace("»", "")
    assert edited(project, before, (("include", END), "b")) == after


def test_a_manifest_is_found_by_its_id_as_typed(project):
    text = "kind: Brief\nid: 7\n---\nkind: Brief\nid: 007\nstatus: 'draft' # mine\n"
    result = edited(project, text, (("status",), "final"), kind="Brief", id="007")
    assert result == text.replace("'draft'", "final")


@pytest.mark.parametrize("step", [END, 0])
def test_an_edit_that_an_alias_would_repeat_is_refused(project, step):
    text = "kind: Project\nenv_files: &same [a]\ninclude: *same\n"
    with pytest.raises(BadInput):
        edited(project, text, (("include", step), "b"))
    assert project.read("gatewright.yaml") == text


@pytest.mark.parametrize("seed", range(60))
def test_any_text_reads_back_and_every_comment_stays(project, seed):
    chance = random.Random(seed)
    pieces = [*"#:,[]{}'\"-*&!|>% \n\té🙂\u2028", ": ", " #", "007", "null", "word", "\n---\n"]
    first = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
    second = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
    text = "kind: Project # 1\nall:" + chance.choice(
        [
            "\n  - k: a # 2\n  # 3\n  - k: b\n",
            "\n- k: >\n    a\n# 2\n-\n  k: b # 3\n",
            "\n- k: |- # 2\n    a\n-\n  k: b # 3\n",
            " [\n  {k: a}, # 2\n  {k: b} # 3\n]\n",
            "\n    -   {k: a} # 2\n    -   {k: b} # 3\n",
        ]
    )
    result = edited(project, text, (("all", 0, "k"), first), (("all", END), {"k": second}))
    assert YAML(typ="safe").load(result)["all"] == [{"k": first}, {"k": "b"}, {"k": second}]
    assert all(f"# {n}" in result for n in (1, 2, 3))
