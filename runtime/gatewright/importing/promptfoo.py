"""Import a promptfoo configuration, or a CSV file of its tests."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path

from gatewright.authoring.drafts import Written, as_id, said
from gatewright.compiler.loading.json_reader import read_json_values
from gatewright.compiler.loading.source import Document, read_source
from gatewright.compiler.loading.table_reader import plain_table
from gatewright.importing.assertions import checks_for, in_a_cell
from gatewright.importing.carrying import (
    Carrier,
    Ids,
    inert,
    inner,
    items,
    mapping,
    text,
)
from gatewright.spec.base import as_list
from gatewright.spec.providers import PRESETS

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_IN_JAVASCRIPT = re.compile(r"""output\.(startsWith|includes)\((["'])([^"'\\]+)\2\);?""")
_TEMPLATE = re.compile(r"\{%|\{\{")
_MOST_COMBINATIONS = 1000


class Promptfoo:
    def __init__(self, carrier: Carrier, file: Path, config: Document) -> None:
        self._carrier, self._file, self._config = carrier, file, config
        self._default = self._followed(inner(config, "defaultTest"))

    def carry(self, name: str) -> None:
        carrier, config, top = self._carrier, self._config, mapping(self._config.value)
        carried = (
            "description",
            "prompts",
            "providers",
            "tests",
            "defaultTest",
            "assertionTemplates",
        )
        carrier.leave_others(config, carried)
        carrier.leave_others(self._default, ("vars", "assert"))
        written, prompts = [*self._tests()], [*self._prompts()]
        tests = [(test, each) for test in written for each in self._variables(test)]
        names = self._inputs(written, prompts)
        for prompt in prompts:
            if _TEMPLATE.search(_VARIABLE.sub("", text(prompt.value))):
                carrier.leave(prompt.place, "filters and tags in a prompt stay as plain text")
            elif len(names) == 1 and not _VARIABLE.search(text(prompt.value)):
                carrier.leave(prompt.place, "this prompt is left out: it has no variable")
        # With several variables there is no one input to wrap, so the first prompt is filled in.
        is_wrapped = len(names) == 1
        for prompt in prompts[1:] if not is_wrapped else ():
            carrier.leave(
                prompt.place, "with several variables, only the first prompt is carried over"
            )
        cases, ids = list[Written](), Ids()
        for number, (test, variables) in enumerate(tests, 1):
            given = {name: value for name, value in variables.items() if name in names}
            input: object = next(iter(given.values()), "") if is_wrapped else given
            if prompts and not is_wrapped:
                input = _filled(text(prompts[0].value), variables)
            id = ids.take(text(mapping(test.value).get("description")) or f"test-{number}")
            if case := self._case(test, variables):
                cases.append(
                    {
                        "id": id,
                        "input": text(input)
                        if is_wrapped and not isinstance(input, dict)
                        else input,
                        **case,
                    }
                )
        templates = [_filled(text(each.value), dict.fromkeys(names, "{input}")) for each in prompts]
        agents = [*self._agents([t for t in templates if "{input}" in t] if is_wrapped else [])]
        gates: list[Written] = [
            {
                "kind": "Gate",
                "id": as_id(f"{name}-{id}" if agents[1:] else name),
                "target": id,
                "eval": as_id(name),
            }
            for id, _ in agents
        ]
        grader = next((model for _, model in agents if model), None)
        carrier.add_eval(
            name, cases, config.place, *gates, description=top.get("description"), grader=grader
        )

    def _named_file(self, written: Document) -> Path | None:
        file = self._file.parent / text(written.value).removeprefix("file://")
        if "\0" not in str(file) and len(str(file)) < 1000 and file.is_file():
            return file
        self._carrier.leave(
            written.place, f"`{written.value}` is not a file here", "put it there, and import again"
        )
        return None

    def _followed(self, written: Document) -> Document:
        """A mapping may stand in a file of its own."""
        if written.value is None or isinstance(written.value, dict):
            return written
        file = self._named_file(written)
        return (file and self._carrier.read(file, written.place)) or Document({}, written.place)

    def _inputs(self, tests: Sequence[Document], prompts: Sequence[Document]) -> set[str]:
        """The variables that the agent may see. One that is all of an assertion is an answer."""
        asked = {name for prompt in prompts for name in _VARIABLE.findall(text(prompt.value))}
        names = {name for test in tests for each in self._variables(test) for name in each}
        answers = {
            found[1]: each.place
            for test in (*tests, self._default)
            for each in items(inner(test, "assert"))
            for value in as_list(mapping(each.value).get("value"))
            if (found := _VARIABLE.fullmatch(text(value))) and found[1] in names - asked
        }
        if answers.keys() == names:
            return names
        for name, place in answers.items():
            hint = "if the agent needs it, add it to each `input`"
            self._carrier.leave(place, f"`{name}` is an answer, so it is kept from the agent", hint)
        return names - answers.keys()

    def _tests(self) -> Iterator[Document]:
        for each in items(inner(self._config, "tests")):
            if isinstance(each.value, dict):
                yield each
            elif (file := self._named_file(each)) and file.suffix.lower() in (".csv", ".tsv"):
                yield from self._table(file)
            elif file and file.suffix.lower() == ".jsonl":
                source = read_source(file, each.place, self._carrier.problems)
                yield from filter(
                    None, read_json_values(source, self._carrier.problems) if source else ()
                )
            elif file and file.suffix.lower() in (".yaml", ".yml", ".json"):
                yield from items(found) if (found := self._carrier.read(file, each.place)) else ()
            elif file:
                self._carrier.leave(each.place, "tests that code makes are not carried over")

    def _table(self, file: Path) -> Iterator[Document]:
        source = read_source(file, None, self._carrier.problems)
        for row, place in (
            plain_table(source, "__expected", self._carrier.problems) if source else ()
        ):
            cells = {key: text(value) for key, value in mapping(row).items()}
            own = {
                key.lower(): cell for key, cell in cells.items() if key.startswith("__") and cell
            }
            test: Written = {
                key: cell
                for key, cell in own.items()
                if not key.startswith(("__expected", "__metadata:"))
            }
            test["description"] = test.pop("__description", None)
            test["vars"] = {key: cell for key, cell in cells.items() if not key.startswith("__")}
            test["assert"] = [
                in_a_cell(cell) for key, cell in own.items() if key.startswith("__expected")
            ]
            test["metadata"] = {
                key[11:]: cell for key, cell in own.items() if key.startswith("__metadata:")
            }
            yield Document(test, place)

    def _variables(self, test: Document) -> Iterator[dict[str, object]]:
        """A list of texts stands for one test with each."""
        found = {
            **mapping(self._followed(inner(self._default, "vars")).value),
            **mapping(self._followed(inner(test, "vars")).value),
        }
        for name, value in found.items():
            if isinstance(value, str) and value.startswith("file://"):
                file = self._named_file(Document(value, test.place / "vars" / name))
                found[name] = file.read_text("utf-8-sig", "replace").strip() if file else value
        choices = [
            v if isinstance(v, list) and v and isinstance(v[0], str) else [v]
            for v in found.values()
        ]
        every = [*islice(product(*choices), _MOST_COMBINATIONS + 1)]
        if every[_MOST_COMBINATIONS:]:
            self._carrier.leave(
                test.place, f"only {_MOST_COMBINATIONS:,} combinations are carried over"
            )
        return (dict(zip(found, values, strict=True)) for values in every[:_MOST_COMBINATIONS])

    def _prompts(self) -> Iterator[Document]:
        for each in items(inner(self._config, "prompts")):
            written = mapping(each.value)
            value = text(written.get("raw") or written.get("id") or each.value)
            if not (
                value.startswith("file://")
                or re.fullmatch(r"\S+\.(txt|md|json|ya?ml|j2|py|js)", value)
            ):
                yield Document(value, each.place)
            elif (file := self._named_file(Document(value, each.place))) and file.suffix in (
                ".txt",
                ".md",
                ".j2",
            ):
                parts = re.split(r"(?m)^---\s*$", file.read_text("utf-8-sig", "replace"))
                yield from (Document(part.strip(), each.place) for part in parts if part.strip())
            elif file:
                self._carrier.leave(each.place, "only a prompt that is plain text is carried over")

    def _agents(self, templates: list[str]) -> Iterator[tuple[str, Written | None]]:
        """The id of each, and its model."""
        taken = [*self._carrier.drafts.plan.targets]
        for each in items(inner(self._config, "providers")):
            written = mapping(each.value)
            vendor, _, rest = (name := text(written.get("id") or each.value)).partition(":")
            rest = re.sub("^(chat|messages|completion|responses):", "", rest)
            vendor = {"togetherai": "together"}.get(vendor, vendor)
            if vendor not in PRESETS or not rest:
                hint = "declare it as an Agent with the python or the command adapter"
                self._carrier.leave(each.place, f"the provider `{name}` is not carried over", hint)
                continue
            config = mapping(written.get("config"))
            keys = {
                "temperature": "temperature",
                "max_tokens": "max_tokens",
                "apiBaseUrl": "base_url",
                "apiKeyEnvar": "api_key_env",
            }
            self._carrier.leave_others(each, ("id", "label", "config"))
            self._carrier.leave_others(inner(each, "config"), keys)
            model = said(
                {
                    "name": rest,
                    "provider": vendor,
                    **{new: config.get(old) for old, new in keys.items()},
                }
            )
            taken.append(id := as_id(text(written.get("label")) or rest, taken))
            users = [{"user": {"text": template}} for template in templates]
            variants = {f"prompt-{n}": prompts for n, prompts in enumerate(users[1:], 2)}
            agent = {"kind": "Agent", "id": id, "adapter": "provider", "model": model}
            self._carrier.add(
                "agents", {**agent, "prompts": next(iter(users), None), "prompt_variants": variants}
            )
            yield id, model

    def _case(self, test: Document, variables: Mapping[str, object]) -> Written | None:
        self._carrier.leave_others(test, ("description", "vars", "assert", "metadata"))
        every = [*items(inner(self._default, "assert")), *items(inner(test, "assert"))]
        found = [check for each in every for check in self._assertion(each, variables)]
        if not found:
            self._carrier.leave(
                test.place, "this test is left out: none of its assertions is carried over"
            )
            return None
        rubric = [check["rubric"] for check in found if "rubric" in check]
        checks = [check for check in found if "rubric" not in check]
        return said(
            {
                "rubric": rubric,
                "checks": checks,
                "metadata": inert(mapping(inner(test, "metadata").value)),
            }
        )

    def _assertion(self, each: Document, variables: Mapping[str, object]) -> list[Written]:
        if ref := text(mapping(each.value).get("$ref")):
            found = self._config
            for key in ref.split("/")[1:]:
                found = inner(found, key)
            each = found if found.value else each
        kind, value = text(mapping(each.value).get("type")), mapping(each.value).get("value")
        if kind == "javascript" and (plain := _IN_JAVASCRIPT.fullmatch(text(value).strip())):
            kind, value = "contains" if plain[1] == "includes" else "starts-with", plain[3]
        texts = [each for each in as_list(value) if isinstance(each, str)]
        has_filters = any(_TEMPLATE.search(_VARIABLE.sub("", each)) for each in texts)
        if texts and len(texts) == len(as_list(value)):
            filled = [_filled(each, variables) for each in texts]
            value = filled if isinstance(value, list) else filled[0]
        # A transform would change what is checked.
        is_plain = "transform" not in mapping(each.value) and not text(value).startswith("file://")
        if not (checks := checks_for(kind, value) if is_plain and not has_filters else []):
            hint = "write a scorer of your own, or a `rubric`"
            self._carrier.leave(
                each.place, f"the assertion `{kind or ref}` is not carried over", hint
            )
        else:
            self._carrier.leave_others(each, ("type", "value", "metric"))
        return checks


def _filled(template: str, variables: Mapping[str, object]) -> str:
    def value(found: re.Match[str]) -> str:
        given = variables.get(found[1], found[0])
        return (
            json.dumps(given, ensure_ascii=False) if isinstance(given, dict | list) else text(given)
        )

    return _VARIABLE.sub(value, template)
