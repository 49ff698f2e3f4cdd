"""Import a promptfoo configuration, or a CSV file of its tests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path

from gatewright.compiler.drafts import Written, as_id, said
from gatewright.compiler.readers.json_reader import read_json_values
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.table_reader import plain_table
from gatewright.features.importing.carrying import Carrier, Ids, inert, inner, items, mapping, text
from gatewright.features.importing.promptfoo_assertions import checks_for, in_a_cell
from gatewright.features.importing.promptfoo_providers import add_agents
from gatewright.features.importing.promptfoo_variables import (
    VARIABLE,
    filled,
    inputs,
    is_unfilled,
    mentioned,
)
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import listed

_IN_JAVASCRIPT = re.compile(r"""output\.(startsWith|includes)\((["'])([^"'\\]+)\2\);?""")
_MOST_COMBINATIONS = 1000
_SEE_OTHERS = "see the other warnings"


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
        names = self._inputs(written, tests, prompts)
        # With several variables there is no one input to wrap, so the first prompt is filled in.
        is_wrapped = len(names) == 1
        self._list_prompts(prompts, names)
        cases, ids = list[Written](), Ids()
        for number, (test, variables) in enumerate(tests, 1):
            id = ids.take(text(mapping(test.value).get("description")) or f"test-{number}")
            if case := self._case(test, variables):
                input = self._input(test, variables, names, prompts)
                cases.append({"id": id, "input": input, **case})
        templates = [filled(text(each.value), dict.fromkeys(names, "{input}")) for each in prompts]
        templates = [each for each in templates if is_wrapped and "{input}" in each]
        agents = [*add_agents(carrier, inner(config, "providers"), templates)]
        gates: list[Written] = [
            {
                "kind": "Gate",
                "id": carrier.new_id("gate", f"{name}-{id}" if agents[1:] else name),
                "target": id,
                "eval": as_id(name),
            }
            for id, _ in agents
        ]
        grader = next((model for _, model in agents), None)
        carrier.add_eval(
            as_id(name),
            cases,
            config.place,
            *gates,
            description=top.get("description"),
            grader=grader,
        )

    def _named_file(self, written: Document) -> Path | None:
        file = self._file.parent / text(written.value).removeprefix("file://")
        if "\0" not in str(file) and len(str(file)) < 1000 and file.is_file():
            return file
        hint = "put it there, remove what this import writes, and import again"
        self._carrier.leave(written.place, f"`{written.value}` is not a file here", hint)
        return None

    def _followed(self, written: Document) -> Document:
        """A mapping may stand in a file of its own."""
        if written.value is None or isinstance(written.value, dict):
            return written
        file = self._named_file(written)
        return (file and self._carrier.read(file, written.place)) or Document({}, written.place)

    def _inputs(
        self,
        written: Sequence[Document],
        tests: Sequence[tuple[Document, Mapping[str, object]]],
        prompts: Sequence[Document],
    ) -> set[str]:
        every = (*written, self._default)
        # One that is filled into another is no input of its own.
        parts = {name for test in every for name in mentioned(inner(test, "vars").value)}
        parts -= {name for prompt in prompts for name in mentioned(prompt.value)}
        names = {name: test.place for test, variables in reversed(tests) for name in variables}
        names = {name: place for name, place in names.items() if name not in parts} or names
        assertions = [each for test in every for each in items(inner(test, "assert"))]
        return inputs(self._carrier, names, prompts, assertions)

    def _list_prompts(self, prompts: Sequence[Document], names: set[str]) -> None:
        for number, (value, place) in enumerate(prompts):
            if number and len(names) != 1:
                what = "with several variables, only the first prompt is carried over"
                self._carrier.leave(place, what)
            elif len(names) != 1:
                what = "this prompt is filled into each case, since it has no single variable"
                self._carrier.leave(place, what, "to change it later, change the cases")
            elif not names & {*VARIABLE.findall(text(value))}:
                self._carrier.leave(place, "this prompt is left out: it has no plain variable")
            if is_unfilled(text(value), names):
                what = "filters, tags and variables with no value stay in this prompt as plain text"
                self._carrier.leave(place, what)

    def _input(
        self,
        test: Document,
        variables: Mapping[str, object],
        names: set[str],
        prompts: Sequence[Document],
    ) -> object:
        given = {name: value for name, value in variables.items() if name in names}
        if (prompts or not given) and (unset := sorted(names - given.keys())):
            what = f"this test gives no value for {listed(unset)}, which is left empty"
            self._carrier.leave(test.place, what, "see to the case's `input`")
            given |= dict.fromkeys(unset, "")
        if left := [n for n, v in given.items() if isinstance(v, str) and is_unfilled(v, ())]:
            what = f"the template in {listed(left)} stays as plain text"
            self._carrier.leave(test.place, what, "see to the case's `input`")
        if len(names) == 1:
            (only,) = given.values()
            return only if isinstance(only, dict) else text(only)
        return filled(text(prompts[0].value), given) if prompts else given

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
                if file is None:
                    what = "this test is left out: a variable has no file"
                    self._carrier.leave(test.place, what, _SEE_OTHERS)
                    return iter(())
                found[name] = file.read_text("utf-8-sig", "replace").strip()
        choices = [
            v if isinstance(v, list) and v and isinstance(v[0], str) else [v]
            for v in found.values()
        ]
        every = [*islice(product(*choices), _MOST_COMBINATIONS + 1)]
        if every[_MOST_COMBINATIONS:]:
            self._carrier.leave(
                test.place, f"only {_MOST_COMBINATIONS:,} combinations are carried over"
            )
        chosen = (dict(zip(found, values, strict=True)) for values in every[:_MOST_COMBINATIONS])
        # A variable may hold others.
        return (
            {name: filled(v, each) if isinstance(v, str) else v for name, v in each.items()}
            for each in chosen
        )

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
                what = f"the prompt is copied, so no gate sees a later change to `{file.name}`"
                hint = "write `{input}` in that file, and name it as the Agent's `prompts.user`"
                self._carrier.leave(each.place, what, hint)
                parts = re.split(r"(?m)^---\s*$", file.read_text("utf-8-sig", "replace"))
                yield from (Document(part.strip(), each.place) for part in parts if part.strip())
            elif file:
                self._carrier.leave(each.place, "only a prompt that is plain text is carried over")

    def _case(self, test: Document, variables: Mapping[str, object]) -> Written | None:
        self._carrier.leave_others(test, ("description", "vars", "assert", "metadata"))
        every = [*items(inner(self._default, "assert")), *items(inner(test, "assert"))]
        found = [check for each in every for check in self._assertion(each, variables)]
        if not found:
            what = "this test is left out: none of its assertions is carried over"
            self._carrier.leave(test.place, what, _SEE_OTHERS)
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
        if texts and len(texts) == len(as_list(value)):
            is_whole = not any(is_unfilled(each, variables) for each in texts)
            texts = [filled(each, variables) for each in texts]
            value = texts if isinstance(value, list) else texts[0]
        else:
            is_whole = not mentioned(value)
        # A transform would change what is checked.
        is_plain = "transform" not in mapping(each.value) and not text(value).startswith("file://")
        if not (checks := checks_for(kind, value) if is_plain and is_whole else []):
            hint = "see that its value is sound; or write a scorer of your own, or a `rubric`"
            hint = hint if is_whole else "it has a filter, or a variable with no value"
            self._carrier.leave(
                each.place, f"the assertion `{kind or ref}` is not carried over", hint
            )
        else:
            self._carrier.leave_others(each, ("type", "value", "metric"))
        return checks
