"""The forms in which `gatewright validate` prints diagnostics."""

import pytest

from manifests import KEY, MANY, case


@pytest.mark.parametrize("form", ["text", "json", "github"])
def test_no_form_repeats_a_secret(project, form):
    project.write("gatewright.yaml", MANY)
    result = project("validate", "--format", form, code=1)
    assert "literal-secret" in result.text
    assert KEY[3:] not in result.text


def test_the_three_forms(project):
    project.write("gatewright.yaml", "kind: Project\ninclude: ['a,b/*.yaml']\n")
    project.write("a,b/e.yaml", case("{input: 100%, expcted: x}"))
    assert project("validate", code=1).err == (
        "a,b/e.yaml:4:19: error[unknown-key]: unknown key `expcted`\n"
        " 4 |   - {input: 100%, expcted: x}\n"
        "   |                   ^^^^^^^\n"
        "   = hint: did you mean `expected`?\n\n"
    )
    assert project("validate", "--format", "github", code=1).out == (
        "::error file=a%2Cb/e.yaml,line=4,col=19,endColumn=25,title=unknown-key"
        "::unknown key `expcted`%0Ahint: did you mean `expected`?\n"
    )
    (diagnostic,) = project("validate", "--json", code=1).json["diagnostics"]
    assert (diagnostic["file"], diagnostic["line"], diagnostic["column"]) == ("a,b/e.yaml", 4, 19)


def test_a_hint_does_not_offer_the_opposite_check(project):
    project.write("gatewright.yaml", case("{input: x, checks: [{not_contains: y}]}"))
    assert "did you mean `forbidden_terms`?" in project("validate", code=1).err


def test_a_key_cannot_give_the_runner_a_command(project):
    project.write("gatewright.yaml", 'kind: Project\n"x\\n::stop-commands::a ##[error]\\e[2J": 1\n')
    text = project("validate", "--format", "github", code=1).text
    assert [line[:8] for line in text.splitlines() if line.lstrip()[:2] == "::"] == ["::error "]
    assert "##[" not in text and "\x1b" not in text
