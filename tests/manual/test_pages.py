"""The examples and links of every page."""

import json
import re
import runpy
import shlex

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML
from typer import Context
from typer.main import get_command

from gatewright.cli.tree import command_tree
from gatewright.spec.resources import SCHEMAS
from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
AGENT = {"kind": "Agent", "id": "a", "adapter": "provider", "model": "m"}
EVAL = {"kind": "Eval", "id": "e", "cases": "c.jsonl"}
# For a fragment, by its first key: the manifest that it is a part of.
WHOLES = {
    **dict.fromkeys(("tools", "model", "stub", "attachments", "version"), lambda own: AGENT | own),
    **dict.fromkeys(("checks", "fields"), lambda own: EVAL | own),
    "route_policy": lambda own: EVAL | {"cases": [{"dialogue": own}]},
}
# Only the settings of pre-commit and of other CI systems have these keys.
OTHER_TOOLS = re.compile("repos:|eval-gates:")
# What the Python examples take as given.
GIVEN = {
    "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
    "turns": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
}


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text()))
    ]


@pytest.mark.parametrize(
    "text", [each for each in blocks("yaml") if not OTHER_TOOLS.search(str(each))]
)
def test_each_manifest_fits_the_schema(text):
    validator = Draft7Validator(json.loads((SCHEMAS / "manifest.json").read_bytes()))
    for document in YAML(typ="safe").load_all(text.replace("ALL-40-DIGITS", "a" * 40)):
        if isinstance(document, list):
            document = EVAL | {"cases": document}
        validator.validate(
            document if "kind" in document else WHOLES[next(iter(document))](document)
        )


@pytest.mark.parametrize("text", blocks("python"))
def test_each_python_example_runs(text, project, monkeypatch):
    project("init")
    monkeypatch.chdir(project.root)
    exec(text, {**GIVEN})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_command_and_option_exists(page):
    tree, text = get_command(command_tree()), page.read_text().replace("\\\n", "")
    typed = re.findall(r"(?m)^gatewright (.*)", text) + re.findall(r"`gatewright ([^`]*)`", text)
    for words in (shlex.split(re.sub(r"[\[\]]", "", each), comments=True) for each in typed):
        command = tree
        while words and words[0][0] != "-" and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for each in command.get_params(Context(command)) for name in each.opts}
        assert {word for word in words if word.startswith("--")} <= known, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / (path or page.name)).exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(CHECKOUT)})" not in readme] == []


def test_the_references_are_current():
    made = runpy.run_path(CHECKOUT / "docs/generate.py")["pages"]()
    assert made == {page.name: page.read_text() for page in (CHECKOUT / "docs/reference").iterdir()}
