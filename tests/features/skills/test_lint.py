"""`gatewright lint` and `new`, in repositories with and without a manifest."""

import re

import pytest

from support import Project, public_data


def define(project, file, body="Do the work.", description=None, **keys):
    name = keys.pop("name", None) or re.sub(r".*/", "", file.removesuffix("/SKILL.md"))
    name = name.removesuffix(".md")
    description = description or f"Handles {file} for the shop. Use when that comes up."
    front = "".join(f"{k}: {v}\n" for k, v in {"description": description, **keys}.items())
    project.write(file, f"---\nname: {name}\n{front}---\n\n{body}\n".encode())


def found(project, *arguments, code):
    diagnostics = project("lint", "--json", *arguments, code=code).json["diagnostics"]
    return {(each["file"], each["line"], each["code"]) for each in diagnostics}


def test_an_unquoted_colon_is_found_at_its_column_with_the_line_that_mends_it(project):
    define(project, "pdf/SKILL.md", description="Use for PDFs: read, merge")
    (error,) = project("lint", "--json", code=3).json["diagnostics"]
    assert (error["code"], error["line"], error["column"]) == ("bad-front-matter", 3, 26)
    assert error["hint"].endswith('description: "Use for PDFs: read, merge"')
    assert "pdf/SKILL.md:3:26: error[bad-front-matter]" in project("lint", code=3).text


def test_each_rule_fires_on_its_own_fault_only(project):
    descriptions = {
        "description-too-short": "Use when x.",
        "description-too-long": "Use when " + "long " * 50,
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
    define(project, "skills/long/SKILL.md", "word " * 1201)
    define(project, "agents/long.md", "word " * 801)
    define(project, "skills/fits/SKILL.md", "word " * 1200)
    body = "## When to use\n\nWith `order_id`, never `order_idd`; see `read_me.md`."
    define(project, "skills/typo/SKILL.md", body, params="{order_id: string}")
    define(project, "skills/coded/SKILL.md", "Set `max_rows`.\n\n```\nmax_rows = 1\n```")
    define(project, "skills/caller/SKILL.md", "Call Skill(clean), Skill(s) and Skill(not-here).")
    define(project, "skills/aside/SKILL.md", "A <!-- [a](old.md) --> [b](SKILL.md:3)")
    project.write("docs/agents/overview.md", "---\ntitle: Agents\n---\nText.")
    project.write("agents/README.md", "Not an agent.")
    project.write("skills/clean/agents/helper.md", "A prompt of the skill's own.")

    assert found(project, code=3) == {
        *((f"skills/{code}/SKILL.md", 3, code) for code in descriptions),
        ("skills/vague/SKILL.md", 3, "description-no-trigger"),
        ("skills/vague/SKILL.md", 6, "missing-section"),
        ("skills/twin-b/SKILL.md", 3, "description-duplicate"),
        ("skills/link/SKILL.md", 10, "broken-link"),
        ("skills/long/SKILL.md", 6, "body-too-long"),
        ("agents/long.md", 6, "body-too-long"),
        ("skills/caller/SKILL.md", 6, "unresolved-call"),
        ("skills/typo/SKILL.md", 9, "unknown-identifier"),
    }
    project("lint", "skills/long")
    project("lint", "skills/long", "--strict", code=3)


def test_the_tree_of_agents_is_checked_whichever_file_is_named(project):
    define(project, "skills/tone/SKILL.md")
    define(project, "agents/a.md", "Ask `b`, or `c`.", sub_agents="[b, d, nobody]")
    define(project, "agents/b.md", "Ask a.", tools="Read, Task(a, Explore)", skills="tone, tonne")
    define(project, "agents/c.md")
    define(project, "agents/d.md")
    define(project, "agents/again.md", name="c")
    project.write("agents/d.yaml", "name: d\n")
    assert found(project, code=3) == {
        ("agents/a.md", 4, "agent-cycle"),
        ("agents/a.md", 4, "unknown-sub-agent"),
        ("agents/a.md", 4, "unmentioned-sub-agent"),
        ("agents/a.md", 7, "not-a-sub-agent"),
        ("agents/b.md", 4, "unmentioned-sub-agent"),
        ("agents/b.md", 5, "unresolved-preload"),
        ("agents/c.md", 2, "duplicate-name"),
        ("agents/d.md", 2, "duplicate-name"),
    }
    assert found(project, "agents/again.md", code=3) == {("agents/again.md", 2, "duplicate-name")}
    assert "b → a → b" in project("lint", "agents/b.md", code=3).text


def test_a_manifest_of_the_same_name_must_point_at_the_file(shop):
    shop("lint", "--strict")
    shop.edit("gatewright.yaml", "definition: agents/clerk.md", "")
    assert found(shop, code=3) == {("agents/clerk.md", 2, "duplicate-name")}


def test_rules_can_be_configured_and_silenced(project):
    define(project, "skills/a/SKILL.md", "[x](gone.md)\n\n<!-- gatewright-ignore: broken-link -->")
    define(project, "skills/b/SKILL.md", "Set `order_id`.")
    define(project, "drafts/c/SKILL.md", "[x](gone.md)")
    define(project, "ignored/d/SKILL.md", "[x](gone.md)")
    project.write(".gitignore", "ignored/")
    assert {code for *_, code in found(project, "--ignore=broken-link", code=0)} == {
        "unknown-identifier"
    }
    settings = "kind: Project\nlint: {exclude: [drafts/], %s}"
    project.write("gatewright.yaml", settings % "rules: {unknown-identifier: error}")
    assert found(project, code=3) == {("skills/b/SKILL.md", 6, "unknown-identifier")}
    project.write("gatewright.yaml", settings % "identifiers: [order_id], strict: true")
    assert found(project, code=0) == set()
    project.write("gatewright.yaml", settings % "skill_sections: [Procedure], strict: true")
    assert ("skills/a/SKILL.md", 6, "missing-section") in found(project, code=3)
    project.write("gatewright.yaml", settings % "rules: {broken-lnk: off}")
    assert "did you mean `broken-link`" in project("lint", code=1).text


def test_nothing_to_lint_is_not_a_pass(project):
    assert "no skill or agent" in project("lint", code=1).text
    assert "does not exist" in project("lint", "skils", code=1).text


@pytest.mark.parametrize(
    ("content", "told"),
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
def test_a_broken_file_is_an_error_with_its_cause(project, content, told):
    project.write("a/SKILL.md", content)
    assert told in project("lint", code=3).text


def test_a_windows_file_gives_the_same_result(shop):
    for file in shop.root.rglob("*.md"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    shop("lint", "--strict")
    assert "0 changed" in (text := shop("contracts").text) and "owed" not in text
    assert shop("gate", "--json").gate["surfaces"]["edited"] == []


@pytest.mark.parametrize("kind", ["skill", "agent"])
def test_a_scaffold_lints_clean_once_filled_in(project, kind):
    (file,) = project("new", kind, "pdf-merger", "--json").json["written"]
    assert found(project, "--strict", code=3) == {(file, 3, "placeholder")}
    project.write(file, re.sub(r"\[TODO:.*?\]", "Merges files", filled := project.read(file)))
    project("lint", "--strict")
    project("new", kind, "pdf-merger", code=1)
    assert project.read(file) != filled
    assert "`up`" in project("new", kind, "../Up", code=1).text


def test_public_files_lint_and_the_invalid_ones_are_found_at_their_line():
    result = Project(public_data("skills-agents"))("lint", "--json", code=3).json
    errors = [d for d in result["diagnostics"] if d["severity"] == "error"]
    invalid = {(d["file"].split("/")[0], d["line"]) for d in errors if "front" in d["code"]}
    assert invalid == {
        ("anthropics__claude-plugins-official", 3),
        ("neo4j-contrib__neo4j-skills", 3),
    }
    assert result["files"] == 21 and result["warnings"] < 2 * result["files"]
