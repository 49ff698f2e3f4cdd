"""Turn promptfoo's tests into an Eval, its providers into Agents, and give each Agent a Gate."""

from collections.abc import Sequence, Set

from gatewright.compiler.drafts import DraftMapping, as_id, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.cases import CaseIds, inert_metadata, rubric_and_checks
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import (
    ForeignFile,
    child,
    child_items,
    child_text,
    mapping_of,
)
from gatewright.features.importing.promptfoo.assertions import convert_assertion
from gatewright.features.importing.promptfoo.config import PromptfooConfig
from gatewright.features.importing.promptfoo.inputs import case_input, input_variables
from gatewright.features.importing.promptfoo.prompts import (
    agent_prompts,
    read_prompts,
    warn_of_prompt_changes,
)
from gatewright.features.importing.promptfoo.providers import ProviderAgent, add_agents
from gatewright.features.importing.promptfoo.suite import ExpandedTest, expand_test, read_tests
from gatewright.features.importing.promptfoo.tables import is_table

_CONFIG_KEYS = ("description", "prompts", "providers", "tests", "defaultTest", "assertionTemplates")
_DEFAULT_TEST_KEYS = ("vars", "assert")
_TEST_KEYS = ("description", "vars", "assert", "metadata")


def recognises(file: ForeignFile) -> bool:
    """Return whether the file is a configuration, a table of tests or a list of tests."""
    holds_tests = "vars" in file.first_mapping or "assert" in file.first_mapping
    return _is_config(file) or is_table(file.path) or holds_tests


def import_file(conversion: Conversion, file: ForeignFile) -> None:
    """Draft an Eval, and an Agent and a Gate for each provider."""
    document = file.document
    if not _is_config(file):
        document = Document({"tests": file.path.name}, document.place)
    config = PromptfooConfig(conversion, file.path.parent, document)
    conversion.warn_of_other_keys(document, _CONFIG_KEYS)
    conversion.warn_of_other_keys(config.default_test, _DEFAULT_TEST_KEYS)

    written_tests = read_tests(config)
    prompts = read_prompts(config)
    tests = []
    for written_test in written_tests:
        tests += expand_test(config, written_test)
    input_names = input_variables(config, written_tests, tests, prompts)
    warn_of_prompt_changes(conversion, prompts, input_names)

    cases = _convert_tests(config, tests, input_names, prompts)
    providers = child_items(document, "providers")
    agents = add_agents(conversion, providers, agent_prompts(prompts, input_names))
    conversion.add_eval(
        as_id(file.name),
        cases,
        document.place,
        settings={"description": child(document, "description").value},
        gates=_gates(conversion, file.name, agents),
        judge_model=agents[0].model if agents else None,
    )


def _is_config(file: ForeignFile) -> bool:
    values = mapping_of(file.document.value)
    return any(key in values for key in ("tests", "providers", "prompts"))


def _convert_tests(
    config: PromptfooConfig,
    tests: Sequence[ExpandedTest],
    input_names: Set[str],
    prompts: Sequence[Document],
) -> list[DraftMapping]:
    conversion = config.conversion
    case_ids = CaseIds()
    cases = []
    for number, test in enumerate(tests, start=1):
        source = test.source
        case_id = case_ids.allocate(child_text(source, "description") or f"test-{number}")
        conversion.warn_of_other_keys(source, _TEST_KEYS)
        checks = _checks_of(config, test)
        if not checks:
            message = "this test is left out: none of its assertions is carried over"
            conversion.warn(source.place, message, "see the other warnings")
            continue

        case: DraftMapping = {
            "id": case_id,
            "input": case_input(conversion, test, input_names, prompts),
        }
        metadata = inert_metadata(mapping_of(child(source, "metadata").value))
        cases.append(
            case | without_empty_values({**rubric_and_checks(checks), "metadata": metadata})
        )
    return cases


def _checks_of(config: PromptfooConfig, test: ExpandedTest) -> list[DraftMapping]:
    checks = []
    for owner in (config.default_test, test.source):
        for assertion in child_items(owner, "assert"):
            checks += convert_assertion(config, assertion, test.variables)
    return checks


def _gates(
    conversion: Conversion, name: str, agents: Sequence[ProviderAgent]
) -> list[DraftMapping]:
    gates: list[DraftMapping] = []
    for agent in agents:
        gate_name = f"{name}-{agent.id}" if len(agents) > 1 else name
        gate_id = conversion.allocate_id("gate", gate_name)
        gates.append({"kind": "Gate", "id": gate_id, "target": agent.id, "eval": as_id(name)})
    return gates
