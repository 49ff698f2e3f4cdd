"""Tell which tool a file is from, and import it."""

import re
from pathlib import Path

from gatewright.compiler.drafts import Drafts
from gatewright.compiler.plan import Plan
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.adk import import_adk
from gatewright.features.importing.carrying import Carrier, mapping
from gatewright.features.importing.promptfoo import Promptfoo
from gatewright.features.importing.pydantic_evals import import_pydantic
from gatewright.spec import registry
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

_IF_TAKEN = "to import afresh, first remove what the last import wrote, and its `include` lines"
_KNOWN = f"from {', '.join(registry.PROJECT_IMPORTERS)}, promptfoo, pydantic-evals or ADK"


def carry_over(plan: Plan, path: Path) -> Carrier:
    """Nothing is written yet."""
    path = path.resolve()
    carrier = Carrier(Drafts(plan, if_taken=_IF_TAKEN))
    for importer in registry.PROJECT_IMPORTERS.values():
        if registry.load(importer)(carrier, path):
            return carrier
    file = next(iter(sorted(path.glob("promptfooconfig.*"))), path) if path.is_dir() else path
    name = re.sub(r"\.?(promptfooconfig|evalset|test|tests)$", "", file.stem) or file.parent.name
    if file.suffix.lower() in (".csv", ".tsv"):
        Promptfoo(carrier, file, Document({"tests": file.name}, carrier.top_of(file))).carry(name)
        return carrier
    document = carrier.read(file) if file.suffix.lower() in (".json", ".yaml", ".yml") else None
    carrier.problems.finish()
    value = document.value if document else None
    top, first = mapping(value), mapping(next(iter(as_list(value)), None))
    if document and top.keys() & {"tests", "providers", "prompts"}:
        Promptfoo(carrier, file, document).carry(name)
    elif document and first.keys() & {"vars", "assert"}:
        Promptfoo(carrier, file, Document({"tests": file.name}, document.place)).carry(name)
    elif document and "cases" in top and "kind" not in top:
        import_pydantic(carrier, name, document)
    elif document and first.keys() & {"eval_cases", "evalCases", "data", "query"}:
        import_adk(carrier, name, document)
    else:
        hint = "a plain file of cases needs no import: name it in an Eval's `cases`"
        raise BadInput(Diagnostic(Code.BAD_VALUE, f"this is not {_KNOWN}", hint, Location(file)))
    return carrier
