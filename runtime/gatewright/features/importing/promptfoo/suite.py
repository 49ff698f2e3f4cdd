"""Read the tests of a configuration, and work out the values of their variables."""

from collections.abc import Mapping
from itertools import islice, product
from typing import NamedTuple

from gatewright.compiler.readers.source import Document
from gatewright.features.importing.documents import child, child_items, list_items, mapping_of
from gatewright.features.importing.promptfoo.config import FILE_PREFIX, PromptfooConfig
from gatewright.features.importing.promptfoo.tables import is_table, read_table
from gatewright.features.importing.promptfoo.templates import fill_variables

_MAX_COMBINATIONS = 1000


class ExpandedTest(NamedTuple):
    """A test with one value for each of its variables. It becomes one case."""

    source: Document
    variables: Mapping[str, object]


def read_tests(config: PromptfooConfig) -> list[Document]:
    """Return the tests as they are written, in the configuration or in the files that it names."""
    tests = []
    for entry in child_items(config.document, "tests"):
        if isinstance(entry.value, dict):
            tests.append(entry)
        else:
            tests += _read_file_of_tests(config, entry)
    return tests


def expand_test(config: PromptfooConfig, test: Document) -> list[ExpandedTest]:
    """Return the test once for each combination of values, since a list of texts means each."""
    variables = _read_variables(config, test)
    if variables is None:
        return []

    choices = [_choices_of(value) for value in variables.values()]
    combinations = list(islice(product(*choices), _MAX_COMBINATIONS + 1))
    if len(combinations) > _MAX_COMBINATIONS:
        message = f"only {_MAX_COMBINATIONS:,} combinations are carried over"
        config.conversion.warn(test.place, message)

    expanded = []
    for values in combinations[:_MAX_COMBINATIONS]:
        combination = dict(zip(variables, values, strict=True))
        expanded.append(ExpandedTest(test, _fill_into_one_another(combination)))
    return expanded


def _read_file_of_tests(config: PromptfooConfig, reference: Document) -> list[Document]:
    conversion = config.conversion
    file = config.find_file(reference)
    if file is None:
        return []
    if is_table(file):
        return read_table(file, conversion.problems)
    if file.suffix.lower() == ".jsonl":
        return conversion.read_json_lines(file, reference.place)
    if file.suffix.lower() in (".yaml", ".yml", ".json"):
        document = conversion.read(file, reference.place)
        return list_items(document) if document else []
    conversion.warn(reference.place, "tests that code makes are not carried over")
    return []


def _read_variables(config: PromptfooConfig, test: Document) -> dict[str, object] | None:
    """Return the default variables with the test's own, or None if the file of one is missing."""
    variables: dict[str, object] = {}
    for owner in (config.default_test, test):
        variables.update(mapping_of(config.load_mapping(child(owner, "vars")).value))

    for name, value in variables.items():
        if isinstance(value, str) and value.startswith(FILE_PREFIX):
            file = config.find_file(Document(value, test.place / "vars" / name))
            if file is None:
                message = "this test is left out: a variable has no file"
                config.conversion.warn(test.place, message, "see the other warnings")
                return None
            variables[name] = file.read_text("utf-8-sig", "replace").strip()
    return variables


def _choices_of(value: object) -> list[object]:
    if isinstance(value, list) and value and isinstance(value[0], str):
        return value
    return [value]


def _fill_into_one_another(variables: Mapping[str, object]) -> dict[str, object]:
    return {
        name: fill_variables(value, variables) if isinstance(value, str) else value
        for name, value in variables.items()
    }
