"""Name the keys that an agent's model clients read, though its own code never mentions them."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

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
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import (
    assignments,
    keyword_argument,
    last_name,
    string_value,
)

# With one of these, a client does not fall back on its provider's usual variable.
_CREDENTIAL_KEYWORDS = (
    "anthropic_api_key",
    "anthropic_client",
    "api_key",
    "auth_token",
    "azure_ad_token",
    "azure_ad_token_provider",
    "credentials",
    "google_api_key",
    "openai_api_key",
    "openai_client",
    "provider",
    "vertexai",
)
_MODULE_CLIENT_PREFIXES = ("openai.chat.", "openai.responses.")
# No model's name is this long.
_MODEL_NAME_LIMIT = 100


@dataclass
class _ClientKeys:
    """The usual variables of the clients that some code makes."""

    always_read: set[str] = field(default_factory=set)
    # Those of clients that are made only under some condition.
    sometimes_read: set[str] = field(default_factory=set)
    # Whether any client is given credentials in the code.
    has_own_credentials: bool = False


def model_keys(
    code: Sequence[TopLevelName],
    files: Sequence[Path],
    framework: KnownFramework | None,
    program: Program,
) -> set[str]:
    """Return the variables that the model calls of this code cannot do without.

    `files` are its modules, which may also make a client when they are imported. A key that is
    declared and not set stops a run, so a client that is one of several choices does not count.
    """
    definitions = program.definitions_in(files)
    run_on_import = [definition for definition in definitions if definition.runs_on_import]
    clients = _client_keys(dict.fromkeys([*code, *run_on_import]), program)
    if clients.has_own_credentials:
        return clients.always_read
    certain = clients.always_read | _keys_of_named_models(code, key_of_prefixed_model)
    return certain or _likely_keys(code, clients.sometimes_read, framework, program)


def _likely_keys(
    code: Sequence[TopLevelName],
    sometimes_read: set[str],
    framework: KnownFramework | None,
    program: Program,
) -> set[str]:
    """Return the one key that the code most likely needs, where no client or model settles it."""
    if len(sometimes_read) == 1:
        return sometimes_read
    if framework and framework.default_key:
        return {framework.default_key}
    by_model_name = _keys_of_named_models(code, key_of_bare_model)
    has_client = framework or sometimes_read or any(map(program.uses_model_library, code))
    if has_client and len(by_model_name) == 1:
        return by_model_name
    if any(_uses_module_client(definition, program) for definition in code):
        return {OPENAI_KEY}
    return set()


def _client_keys(code: Iterable[TopLevelName], program: Program) -> _ClientKeys:
    keys = _ClientKeys()
    for owner in code:
        conditional_nodes = _conditional_nodes(owner)
        for call in owner.calls:
            client = program.resolve_in(call.func, owner).library_name
            if calls_models(package_of(client)):
                _add_client(keys, client, call, is_conditional=call in conditional_nodes)
    return keys


def _add_client(keys: _ClientKeys, client: str, call: ast.Call, is_conditional: bool) -> None:
    provider = string_value(keyword_argument(call, "provider", "model_provider"))
    if provider:
        key = key_of_provider(provider)
    else:
        key = key_of_client(client)
        credential = keyword_argument(call, *_CREDENTIAL_KEYWORDS)
        # A class of settings fills `settings.openai_api_key` from the usual variable.
        if credential and last_name(credential).upper() != key:
            keys.has_own_credentials = True
            return
    if key and is_conditional:
        keys.sometimes_read.add(key)
    elif key:
        keys.always_read.add(key)


def _conditional_nodes(definition: TopLevelName) -> set[ast.AST]:
    """Return the nodes that run only under some condition."""
    if len(definition.values) > 1:
        return set(definition.nodes)
    conditional: set[ast.AST] = set()
    # A node comes before the nodes inside it.
    for node in definition.nodes:
        if isinstance(node, ast.If | ast.IfExp | ast.Match | ast.Dict) or node in conditional:
            conditional.update(ast.iter_child_nodes(node))
    return conditional


def _keys_of_named_models(
    code: Sequence[TopLevelName], key_of_model: Callable[[str], str | None]
) -> set[str]:
    keys = set()
    for definition in code:
        for text in _possible_model_names(definition):
            key = key_of_model(text)
            if key:
                keys.add(key)
    return keys


def _possible_model_names(definition: TopLevelName) -> Iterator[str]:
    """Yield the short strings that are passed or assigned, and not those in a list of choices."""
    # The first node is what is assigned to the name itself.
    values: list[ast.AST | None] = list(definition.nodes[:1])
    for node in definition.nodes:
        values += _values_set_by(node)
    for value in values:
        text = string_value(value)
        if text and len(text) < _MODEL_NAME_LIMIT:
            yield text


def _values_set_by(node: ast.AST) -> Sequence[ast.expr | None]:
    """Return what a node passes as arguments, gives as defaults or assigns."""
    match node:
        case ast.Call() if last_name(node) not in ("startswith", "print"):
            return node.args + [keyword.value for keyword in node.keywords]
        case ast.arguments():
            return [*node.defaults, *node.kw_defaults]
        case ast.BoolOp():
            return node.values
    return [value for _, value in assignments(node)]


def _uses_module_client(definition: TopLevelName, program: Program) -> bool:
    """Tell whether the code calls `openai.chat` or `openai.responses` with no client of its own."""
    names = (reference.library_name for reference in program.references(definition))
    return any(name.startswith(_MODULE_CLIENT_PREFIXES) for name in names)
