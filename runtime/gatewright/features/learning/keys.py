"""Name the keys that an agent's model clients read, though its own code never mentions them."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from gatewright.features.learning.libraries import (
    OPENAI_KEY,
    KnownFramework,
    calls_models,
    key_of_bare_model,
    key_of_client,
    key_of_prefixed_model,
    key_of_provider,
    package_of,
)
from gatewright.features.learning.program import Program, TopLevelName
from gatewright.features.learning.syntax import Function, assignments, keyword, last_name, text_of

# With one of these, a client does not fall back on its provider's usual variable.
_OWN_KEY = (
    *("api_key", "openai_api_key", "anthropic_api_key", "google_api_key", "auth_token"),
    *("azure_ad_token", "azure_ad_token_provider", "credentials", "vertexai"),
    *("provider", "openai_client", "anthropic_client"),
)


def model_keys(
    code: Sequence[TopLevelName],
    on_import: Sequence[TopLevelName],
    framework: KnownFramework | None,
    program: Program,
) -> set[str]:
    """Return the variables that the model calls of this code cannot do without.

    `on_import` is what its modules run besides, where a client may be made too. A key that is
    declared and not set stops a run, so a client that is one of several choices does not count.
    """
    needed: set[str] = set()
    choices: set[str] = set()
    has_own_key = False
    for owner in dict.fromkeys([*code, *on_import]):
        in_branches = _in_branches(owner)
        for call in (node for node in owner.nodes if isinstance(node, ast.Call)):
            name = program.resolve_in(call.func, owner).library_name
            if not calls_models(package_of(name)):
                continue
            provider = text_of(keyword(call, "provider", "model_provider"))
            key = key_of_provider(provider) if provider else key_of_client(name)
            own_key = None if provider else keyword(call, *_OWN_KEY)
            # A class of settings fills `settings.openai_api_key` from the usual variable.
            if own_key and last_name(own_key).upper() != key:
                has_own_key = True
            elif key:
                (choices if call in in_branches else needed).add(key)
    if has_own_key:
        return needed

    texts = [text for owner in code for text in _settings(owner.nodes)]
    needed |= {key for text in texts if (key := key_of_prefixed_model(text))}
    if needed:
        return needed
    if len(choices) == 1:
        return choices
    if framework and framework.default_key:
        return {framework.default_key}
    by_name = {key for text in texts if (key := key_of_bare_model(text))}
    if len(by_name) == 1 and (framework or choices or _uses_a_model_library(code, program)):
        return by_name
    return {OPENAI_KEY} if _uses_module_client(code, program) else set()


def run_on_import(definition: TopLevelName) -> bool:
    """Tell whether importing its module runs the definition's code."""
    return bool(definition.values) and not isinstance(
        definition.values[-1], Function | ast.ClassDef
    )


def _in_branches(definition: TopLevelName) -> set[ast.AST]:
    """Return the nodes that run only under some condition."""
    found: set[ast.AST] = set()
    if len(definition.values) > 1:
        return {*definition.nodes}
    # A node comes before the nodes inside it.
    for node in definition.nodes:
        if isinstance(node, ast.If | ast.IfExp | ast.Match | ast.Dict) or node in found:
            found.update(ast.iter_child_nodes(node))
    return found


def _settings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the strings that are passed or assigned, and not those in a list of choices."""
    for index, node in enumerate(nodes):
        values: list[ast.AST | None] = [value for _, value in assignments(node)]
        match node:
            case ast.Constant() if index == 0:
                values = [node]
            case ast.Call() if last_name(node) not in ("startswith", "print"):
                values = [*node.args, *(each.value for each in node.keywords)]
            case ast.arguments():
                values = [*node.defaults, *node.kw_defaults]
            case ast.BoolOp():
                values = [*node.values]
        yield from (text for value in values if (text := text_of(value)) and len(text) < 100)


def _library_names(code: Sequence[TopLevelName], program: Program) -> Iterator[str]:
    return (each.library_name for owner in code for each in program.references(owner))


def _uses_a_model_library(code: Sequence[TopLevelName], program: Program) -> bool:
    return any(calls_models(package_of(name)) for name in _library_names(code, program))


def _uses_module_client(code: Sequence[TopLevelName], program: Program) -> bool:
    """Tell whether the code calls `openai.chat` or `openai.responses` with no client of its own."""
    prefixes = ("openai.chat.", "openai.responses.")
    return any(name.startswith(prefixes) for name in _library_names(code, program))
