"""`gatewright lint` and `new`, in repositories with and without a manifest."""

import re
from pathlib import PurePath

import pytest

from support import Project, public_data


def define(project, file, body="Do the work.", description=None, name=None, **keys):
    """Write a skill or an agent that lints clean, unless an argument makes it otherwise."""
    name = name or PurePath(file.removesuffix("/SKILL.md")).stem
    description = description or f"Handles {file} for the shop. Use when that comes up."
    values = {"name": name, "description": description, **keys}
    front_matter = "".join(f"{key}: {value}\n" for key, value in values.items())
    project.write(file, f"---\n{front_matter}---\n\n{body}\n".encode())


def lint_problems(project, *arguments, code):
    """Run the lint, and return the file, line and code of each diagnostic."""
    diagnostics = project("lint", "--json", *arguments, code=code).json["diagnostics"]
    return {(problem["file"], problem["line"], problem["code"]) for problem in diagnostics}


def test_an_unquoted_colon_is_found_at_its_column_with_the_line_that_mends_it(project):
    define(project, "pdf/SKILL.md", description="Use for PDFs: read, merge")
    (error,) = project("lint", "--json", code=3).json["diagnostics"]
    assert (error["code"], error["line"], error["column"]) == ("bad-front-matter", 3, 26)
    assert error["hint"].endswith('description: "Use for PDFs: read, merge"')
    assert "pdf/SKILL.md:3:26: error[bad-front-matter]" in project("lint", code=3).text


def test_each_rule_fires_on_its_own_fault_only(project):
    descriptions = {
        "description-too-short": "Use when x.",
        "description-too-long": "Use when " + "long " * 204,
        "description-filler": "This skill merges files. Use when asked.",
        "description-first-person": "Merges files. Use when I must join them.",
    }
    for code, text in descriptions.items():
        define(project, f"skills/{code}/SKILL.md", description=text)
    define(project, "skills/clean/SKILL.md", "[a](../link/SKILL.md#x) [b](https://x.example)")
    define(project, "skills/quoted/SKILL.md", description="Plans. Use when asked 'can I do it'.")
    define(project, "skills/vague/SKILL.md", description="Merges files of many kinds.")
    define(project, "skills/twin-a/SKILL.md", description="Sorts mail. Use when it arrives.")
    define(project, "skills/twin-b/SKILL.md", description="sorts  mail. use when it arrives.")
    define(project, "skills/link/SKILL.md", "```\n[a](in-code.md)\n```\n\n![b](my%20gone.png#top)")
    define(project, "skills/long/SKILL.md", "word\n" * 501)
    define(project, "agents/long.md", "word " * 801)
    define(project, "skills/fits/SKILL.md", ("word " * 20 + "\n") * 500)
    body = "## When to use\n\nWith `order_id`, never `order_idd`; see `read_me.md`."
    define(project, "skills/typo/SKILL.md", body, params="{order_id: string}")
    define(project, "skills/coded/SKILL.md", "Set `max_rows`.\n\n```\nmax_rows = 1\n```")
    define(project, "skills/caller/SKILL.md", "Call Skill(clean), Skill(s) and Skill(not-here).")
    define(project, "skills/aside/SKILL.md", "A <!-- [a](old.md) --> [b](SKILL.md:3)")
    project.write("docs/agents/overview.md", "---\ntitle: Agents\n---\nText.")
    project.write("agents/README.md", "Not an agent.")
    project.write("skills/clean/agents/helper.md", "A prompt of the skill's own.")

    by_default = {
        ("skills/description-too-long/SKILL.md", 3, "description-too-long"),
        ("skills/vague/SKILL.md", 3, "description-no-trigger"),
        ("skills/twin-b/SKILL.md", 3, "description-duplicate"),
        ("skills/link/SKILL.md", 10, "broken-link"),
        ("skills/caller/SKILL.md", 6, "unresolved-call"),
        ("skills/typo/SKILL.md", 9, "unknown-identifier"),
    }
    assert lint_problems(project, code=3) == by_default
    project("lint", "skills/vague")
    project("lint", "skills/vague", "--strict", code=3)

    project.write(
        "gatewright.yaml",
        "kind: Project\nlint: {min_description: 20, max_agent_body: 4000, max_skill_body: 2000,"
        " rules: {description-filler: warning, description-first-person: warning}}",
    )
    assert lint_problems(project, code=3) == by_default | {
        *((f"skills/{code}/SKILL.md", 3, code) for code in descriptions),
        ("agents/long.md", 6, "body-too-long"),
        ("skills/fits/SKILL.md", 6, "body-too-long"),
        ("skills/long/SKILL.md", 6, "body-too-long"),
    }


def test_the_tree_of_agents_is_checked_whichever_file_is_named(project):
    define(project, "skills/tone/SKILL.md")
    define(project, "agents/a.md", "Ask `b`, or `c`.", sub_agents="[b, d, nobody]")
    define(project, "agents/b.md", "Ask a.", tools="Read, Task(a, Explore)", skills="tone, tonne")
    define(project, "agents/c.md")
    define(project, "agents/d.md")
    define(project, "agents/again.md", name="c")
    project.write("agents/d.yaml", "name: d\n")
    assert lint_problems(project, code=3) == {
        ("agents/a.md", 4, "agent-cycle"),
        ("agents/a.md", 4, "unknown-sub-agent"),
        ("agents/a.md", 4, "unmentioned-sub-agent"),
        ("agents/a.md", 7, "not-a-sub-agent"),
        ("agents/b.md", 4, "unmentioned-sub-agent"),
        ("agents/b.md", 5, "unresolved-preload"),
        ("agents/c.md", 2, "duplicate-name"),
        ("agents/d.md", 2, "duplicate-name"),
    }
    assert lint_problems(project, "agents/again.md", code=3) == {
        ("agents/again.md", 2, "duplicate-name")
    }
    assert "b → a → b" in project("lint", "agents/b.md", code=3).text


def test_a_manifest_of_the_same_name_must_point_at_the_file(skill_repo):
    skill_repo("lint", "--strict")
    skill_repo.edit("gatewright.yaml", "definition: agents/clerk.md", "")
    assert lint_problems(skill_repo, code=3) == {("agents/clerk.md", 2, "duplicate-name")}


def test_rules_can_be_configured_and_silenced(project):
    define(project, "skills/a/SKILL.md", "[x](gone.md)\n\n<!-- gatewright-ignore: broken-link -->")
    define(project, "skills/b/SKILL.md", "Set `order_id`.")
    define(project, "drafts/c/SKILL.md", "[x](gone.md)")
    define(project, "ignored/d/SKILL.md", "[x](gone.md)")
    project.write(".gitignore", "ignored/")
    assert lint_problems(project, "--ignore=broken-link", code=0) == set()
    settings = "kind: Project\nlint: {exclude: [drafts/], %s}"
    project.write("gatewright.yaml", settings % "rules: {unknown-identifier: error}")
    assert lint_problems(project, code=3) == {("skills/b/SKILL.md", 6, "unknown-identifier")}
    project.write(
        "gatewright.yaml", settings % "identifiers: [order_id], rules: {unknown-identifier: error}"
    )
    assert lint_problems(project, code=0) == set()
    project.write("gatewright.yaml", settings % "skill_sections: [Procedure], strict: true")
    assert ("skills/a/SKILL.md", 6, "missing-section") in lint_problems(project, code=3)
    project.write("gatewright.yaml", settings % "rules: {broken-lnk: off}")
    assert "did you mean `broken-link`" in project("lint", code=1).text


def test_nothing_to_lint_is_not_a_pass(project):
    assert "no skill or agent" in project("lint", code=1).text
    assert "does not exist" in project("lint", "skils", code=1).text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n---\nname: a\n---\nx", "very start"),
        (b"---\nname: a\nx", "never closed"),
        (b"---\n- a\n---\nx", "not a mapping"),
        (b"---\nname: a\nname: b\n---\nx", "given twice"),
        (b"---\nname: a\n---\nx", "no `description`"),
        (b"", "no front matter"),
        ("---\nname: é\n---".encode("utf-16"), "not UTF-8"),
        (b"x" * 2**21, "larger than 1 MB"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_an_error_with_its_cause(project, content, message):
    project.write("a/SKILL.md", content)
    assert message in project("lint", code=3).text


def test_a_windows_file_gives_the_same_result(skill_repo):
    for file in skill_repo.root.rglob("*.md"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    skill_repo("lint", "--strict")
    text = skill_repo("contracts").text
    assert "0 changed" in text
    assert "owed" not in text
    assert skill_repo("gate", "--json").gate["surfaces"]["edited"] == []


@pytest.mark.parametrize("kind", ["skill", "agent"])
def test_a_scaffold_lints_clean_once_filled_in(project, kind):
    (file,) = project("new", kind, "pdf-merger", "--json").json["written"]
    assert lint_problems(project, "--strict", code=3) == {(file, 3, "placeholder")}
    scaffold = project.read(file)
    project.write(file, re.sub(r"\[TODO:.*?\]", "Merges files", scaffold))
    project("lint", "--strict")
    project("new", kind, "pdf-merger", code=1)
    assert project.read(file) != scaffold
    assert "`up`" in project("new", kind, "../Up", code=1).text


def test_public_files_lint_and_the_invalid_ones_are_found_at_their_line():
    result = Project(public_data("skills-agents"))("lint", "--json", code=3).json
    invalid = set()
    for diagnostic in result["diagnostics"]:
        if diagnostic["severity"] == "error" and diagnostic["code"] == "bad-front-matter":
            repository = diagnostic["file"].split("/")[0]
            invalid.add((repository, diagnostic["line"]))
    assert invalid == {
        ("anthropics__claude-plugins-official", 3),
        ("neo4j-contrib__neo4j-skills", 3),
    }
    # A template and a prompt that lie inside skills do not count.
    assert result["files"] == 19
    assert result["warnings"] == 0
