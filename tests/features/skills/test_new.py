"""The skills that Gatewright writes, held to the specification's reference validator."""

import pytest


@pytest.fixture
def validate():
    return pytest.importorskip("skills_ref").validate


def hosts_find(project, name, file):
    places = (project.root / host / "skills" / name / "SKILL.md" for host in (".claude", ".agents"))
    return all(place.samefile(project.root / file) for place in places)


def test_a_new_skill_is_valid_and_lies_where_both_programs_look(project, validate):
    for name, folder, *options in [
        ("pdf-merger", "skills"),
        ("null", "skills"),
        ("1e3", ".claude/skills", "--folder", ".claude/skills"),
        ("a" * 64, "team/ours", "--folder", "team/ours"),
    ]:
        (file,) = project("new", "skill", name, *options, "--json").json["written"]
        assert file == f"{folder}/{name}/SKILL.md"
        assert validate(project.root / folder / name) == []
        assert hosts_find(project, name, file)
    result = project("lint", "--json").json
    assert result["files"] == 4
    assert {problem["code"] for problem in result["diagnostics"]} == {"placeholder"}


def test_new_skills_join_those_of_the_project_and_replace_none(project):
    project.write(".agents/skills/old/SKILL.md", "Codex's.")
    for name in ("one", "two"):
        assert f"wrote .agents/skills/{name}/SKILL.md" in project("new", "skill", name).out
    text = project("new", "skill", "old", "--folder", "skills").out
    assert "Codex will not find it" in text
    assert "Claude Code" not in text
    assert project.read(".agents/skills/old/SKILL.md") == "Codex's."


def test_a_contract_in_texts_under_metadata_is_the_same_contract(project, validate):
    file = "skills/weather/SKILL.md"
    top = "---\nname: weather\ndescription: Use when asked.\n%s\n---\nGo.\n"
    project.write(file, top % "version: 1.0.0\nkind: tool\nparameters: {city: {type: string}}")
    project.commit()
    moved = top % 'metadata:\n  version: "1.0.0"\n  kind: tool\n  parameters: %s'
    for fields in ('"{city: {type: string}}"', "|\n    city:\n      type: string"):
        project.write(file, moved % fields)
        assert validate(project.root / "skills/weather") == []
        assert "0 changed" in project("contracts", "--base", "HEAD").text
    project.write(file, moved % '"{town: {type: string}}"')
    assert "2.0.0" in project("contracts", "--base", "HEAD", code=3).text
    project.write(file, moved % '"{city: {type: string}"')
    assert "SKILL.md:7:15: error[bad-contract]" in project("lint", code=3).text


def test_the_skills_of_variants_are_valid_but_for_the_key_that_forks(project, validate):
    name = "a" * 64
    project("new", "skill", name)
    front_matter = f"description: Use when asked.\nargument-hint: [a] [b]\nskills: [{name}]"
    project.write("agents/clerk.md", f"---\n{front_matter}\n---\nHelp.")
    project("variants", "agents/clerk.md", "--write")

    (wrapper,) = project.root.glob("skills/*-forked")
    (complaint,) = validate(wrapper)
    assert complaint.startswith("Unexpected fields in frontmatter: context.")
    assert validate(project.root / "skills/the-skills-menu") == []
    assert project.read("skills/the-skills-menu/SKILL.md").count(name) == 1
    project("lint")
