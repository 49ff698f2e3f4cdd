"""What `lint` leaves alone in a well-made skill, beside the like fault that it must still find."""

from .test_lint import define, lint_problems


def codes_by_folder(project, code):
    problems = lint_problems(project, code=code)
    return {(file.split("/")[-2], rule) for file, _line, rule in problems}


def test_names_and_lengths_are_held_to_the_specification(project):
    bad_names = ["PDF", "a_b", "a--b", "a-", "a b", "a" * 65]
    for name in [*bad_names, "a" * 64, "résumé", "数据", "2024"]:
        define(project, f"skills/{name}/SKILL.md", name=name)
    define(project, "skills/cafe\u0301/SKILL.md", name="café")
    define(project, "skills/moved/SKILL.md", name="other")
    define(project, "skills/full/SKILL.md", description="Use when ".ljust(1024, "é"))
    define(project, "skills/over/SKILL.md", description="Use when ".ljust(1025, "x"))
    define(project, "skills/needs/SKILL.md", compatibility="x" * 500)
    define(project, "skills/needs-more/SKILL.md", compatibility="x" * 501)
    project.write("skills/nameless/SKILL.md", "---\ndescription: Use when asked.\n---\nGo.")
    project.write(".claude/skills/own/SKILL.md", "---\ndescription: Use when told.\n---\nGo.")
    define(
        project, ".claude/agents/long.md", name="Long One", description="Use when ".ljust(2000, "x")
    )
    define(project, "SKILL.md", name="the-repository")
    define(project, "skills/host/SKILL.md", context="fork", **{"argument-hint": "[file] [format]"})

    assert codes_by_folder(project, code=3) == {
        *((name, "bad-name") for name in bad_names),
        ("nameless", "bad-name"),
        ("moved", "name-mismatch"),
        ("over", "description-too-long"),
        ("needs-more", "bad-front-matter"),
    }
    project("lint", "skills/over", code=3)


def test_pages_and_templates_are_not_taken_for_definitions(project):
    define(project, "skills/maker/SKILL.md")
    template = "---\nname: {{name}}\n---\n[x](references/x.md)"
    for file in (
        "skills/maker/assets/starter/SKILL.md",
        "skills/maker/templates/SKILL.md",
        "skills/maker/examples/plugin/skills/one/SKILL.md",
        "skills/maker/examples/plugin/agents/one.md",
        "skills/maker/references/skill.md",
        "skills/maker/references/agent.md",
        "skills/maker/reviewer.agent.md",
        "docs/ja-JP/skills/maker/SKILL.md",
    ):
        project.write(file, template)
    project.write("skills/maker/part/SKILL.md", "A page.")
    project.write("commands/skill.md", "---\ndescription: ''\n---\nA command.")
    project.write("app/agents/memory/SOUL.md", "---\nsummary: Notes\n---\nA page.")
    define(project, "skills/maker/inner/SKILL.md", name="maker-inner")
    define(project, "skills/maker/broken/SKILL.md", "[x](gone.md)")
    define(project, "skills/templates/SKILL.md", "[x](gone.md)")

    assert codes_by_folder(project, code=3) == {
        ("broken", "broken-link"),
        ("templates", "broken-link"),
    }
    assert project("lint", "--json", code=3).json["files"] == 4


def test_a_plugin_may_keep_an_adapted_copy_of_a_skill_for_another_host(project):
    project.write(".claude-plugin/plugin.json", '{"name": "shop"}')
    define(project, "skills/tone/SKILL.md")
    define(project, ".agents/skills/tone/SKILL.md")
    assert lint_problems(project, code=0) == set()


def test_each_package_of_a_monorepo_has_names_of_its_own(project):
    define(project, "web/.claude/skills/deploy/SKILL.md")
    define(project, "api/.claude/skills/deploy/SKILL.md")
    define(project, "api/.claude/skills/old/deploy/SKILL.md")
    assert lint_problems(project, code=3) == {
        ("api/.claude/skills/old/deploy/SKILL.md", 2, "duplicate-name")
    }


SAMPLES = [
    "Write `[x](gone.md)`.",
    "[a](URL) [b](link-to-pr) [c](path/to/x.md) [d]({name}.md) [e](adr/NNNN-title.md)",
    "[a](example.com/page) [b](your-file.md) [c](docs/in-root.md)",
    "<example>\nSee [the report](references/gone.md).\n</example>",
    "```markdown\n# Title\n```sh\nmake\n```\nSee [more](references/gone.md).\n```",
    'Close with "See [the notes](gone.md) for more".',
    "Link each page, e.g. [Setup](docs/setup.md).",
    "Answer like this:\n\n> See [the report](gone.md).",
    "## Example output\n\n### Findings\n\nSee [the report](gone.md).",
    "Write the index in this format:\n\n- [First](first.md)\n- [Second](second.md)",
    "<output>\nSee [the report](gone.md).\n</output>",
    "## Output format\n\n- [First](first.md)",
    'Give each <img src="hero.png"> a text.',
    "[a](${CLAUDE_SKILL_DIR}/SKILL.md) [b]({baseDir}/SKILL.md)",
    "The script leaves `[TODO: x]` in the file.",
]
DEAD_LINKS = [
    "See [x](references/gone.md).",
    "> Note: see [x](gone.md).",
    "## Examples\n\n- [Basic](gone.md)",
    "## Output format\n\n- [Layout](assets/gone.md)",
    "## Output format\n\nFollow [the layout](gone.md).",
    "## Example output\n\nDone.\n\n## More\n\n[Guide](gone.md)",
    "For example:\n\n- one\n\n[Guide](gone.md)",
    "Read the guide to your language, such as [Python](references/gone.md).",
    "<example>[x](gone.md)</example>\n\nRead [x](gone.md).",
    "```markdown\n# Title\n```\n\n[x](gone.md)\n\n```sh\nmake\n```",
    "# Format converter\n\n[Guide](gone.md)",
    "[Terms](LICENSE)",
    "## Output format\n\nThe fields are in [the schema](gone.md).",
    "## Output format\n\n> Note: see [x](references/gone.md).",
    "## Example\n\n- [Basic](examples/gone.md)",
    "<output_format>\nFollow [x](references/gone.md).\n</output_format>",
    'See <a href="references/gone.md">x</a>.',
    '<img src="assets/gone.png">',
    "See [x](references/gone away.md).",
    "See [x](${CLAUDE_SKILL_DIR}/gone.md).",
    "See [x](./docs/in-root.md).",
]


def test_a_sample_of_a_link_is_told_from_a_dead_one(project):
    project.write("docs/in-root.md", "Text.")
    for number, body in enumerate(SAMPLES):
        define(project, f"skills/sample-{number}/SKILL.md", body)
    for number, body in enumerate(DEAD_LINKS):
        define(project, f"skills/dead-{number}/SKILL.md", body)
    dead = {(f"dead-{number}", "broken-link") for number in range(len(DEAD_LINKS))}
    assert codes_by_folder(project, code=3) == dead


def test_a_file_in_the_root_does_not_stand_in_for_one_of_the_skill(project):
    project.write("scripts/run.py", "")
    define(project, "skills/borrows/SKILL.md", "Run [it](scripts/run.py).")
    define(project, "skills/bundles/SKILL.md", "Run [it](scripts/run.py).")
    project.write("skills/bundles/scripts/other.py", "")
    assert codes_by_folder(project, code=3) == {("bundles", "broken-link")}


def test_a_linked_skill_is_linted_once_by_either_name(project):
    project("new", "skill", "merger")
    assert project("lint", ".claude/skills", "--json").json["files"] == 1
    problems = lint_problems(project, ".claude/skills", "skills", ".agents/skills/merger", code=0)
    assert problems == {("skills/merger/SKILL.md", 3, "placeholder")}


def test_a_long_body_is_a_finding_only_on_request(project):
    define(project, "skills/long/SKILL.md", "Step.\n" * 501)
    project.write("gatewright.yaml", "kind: Project\nlint: {max_agent_body: 10}")
    assert lint_problems(project, code=0) == set()
    project.write("gatewright.yaml", "kind: Project\nlint: {rules: {body-too-long: error}}")
    assert codes_by_folder(project, code=3) == {("long", "body-too-long")}


def test_only_a_vague_english_description_with_no_occasion_lacks_a_trigger(project):
    descriptions = {
        "french": "Résume les tickets ouverts et prépare un rapport pour la revue.",
        "german": "Erstellt Berichte aus offenen Tickets und sortiert sie.",
        "spanish": "Genera informes de los tickets abiertos.",
        "dutch": "Maakt een rapport of grafiek van de tickets.",
        "indonesian": "Membuat laporan tiket terbuka.",
        "chinese": "汇总 open tickets 并生成报告",
        "moment": "Use at the start of each shift. Lists the open tickets.",
        "sequence": "Lists the open tickets before a release.",
        "purpose": "Toolkit for testing web applications.",
        "tasks": "Drives a browser, tests pages and takes screenshots.",
        "vague": "Lists the open tickets.",
        "terse": "Merges PDF files.",
        "specific": "Generate an implementation plan for new features or refactoring old code.",
        "stuff": "PDF stuff",
        "useful": "A useful tool for various tasks.",
        "wordy": "This skill is a very powerful helper that does many things with files, and more.",
        "by-hand": "Deploys the shop.",
    }
    for name, description in descriptions.items():
        define(project, f"skills/{name}/SKILL.md", description=description)
    project.write(
        "skills/by-hand/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false"
    )
    rule = "description-no-trigger"
    vague = {(name, rule) for name in ("vague", "terse", "stuff", "useful", "wordy")}
    assert codes_by_folder(project, code=0) == vague
    project.write("gatewright.yaml", f"kind: Project\nlint: {{rules: {{{rule}: error}}}}")
    assert codes_by_folder(project, code=3) == vague | {("tasks", rule), ("specific", rule)}


def test_only_a_near_miss_of_a_field_is_an_unknown_identifier(project):
    define(project, "skills/plain/SKILL.md", "Pass `max_tokens` and `stop_reason`.")
    define(project, "skills/api/SKILL.md", "Sort by `created_at`.", params="{order_id: string}")
    define(project, "skills/slip/SKILL.md", "Find `ordr_id`.", params="{order_id: string}")
    assert codes_by_folder(project, code=0) == {("slip", "unknown-identifier")}
