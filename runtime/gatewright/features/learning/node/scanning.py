"""Read the facts of one JavaScript or TypeScript file.

The text is searched with patterns and not parsed. Every pattern has a bounded reach.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gatewright.features.learning.files import read_text
from gatewright.features.learning.findings import FoundItem
from gatewright.features.learning.libraries import has_model_url
from gatewright.spec.secrets import names_a_secret

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(//|/?\*).*")
_IMPORT = re.compile(r"""\b(?:from|import|require)\s?\(?\s?["']([^"'\n]{1,200})["']""")
_READS_INPUT = re.compile(r"process\.stdin|Bun\.stdin|readFileSync\(\s?(0|.\/dev\/stdin)")
_CONVERSES = re.compile(r"\.question\(|\.prompt\(\)")
_READS_ARGUMENT = re.compile(r"process\.argv(\[2\]|\.slice\(2\)\.join)")
_SERVES = re.compile(r"\.listen\(|\bcreateServer\(|\bserve\(|StdioServerTransport")
_MODEL_PACKAGE = re.compile(
    r"ai|openai|langchain|ollama|groq-sdk"
    r"|@(ai-sdk|anthropic-ai|openai|langchain|mastra|mistralai)/.*|@google/(genai|generative-ai|adk)"
)
# A variable that is assigned or passed, with no default after it.
_REQUIRED_VARIABLE = re.compile(
    r"""(?:[^=!]=|:|\$\{) ?process\.env(?:\.|\[["'])(\w{1,100})\b(?:["']\])?+"""
    r"(?! ?(?:\?|\|\||&&|[=!]=))"
)
# `const { A, B: b, C = "c" } = process.env`, and those of its names that have no default.
_UNPACKED = re.compile(r"\{([^{}]{1,2000})\}\s?=\s?process\.env\b(?![.\[])")
_WITHOUT_DEFAULT = re.compile(r"(?:^|,)\s*+(\w++)\s*+(?::\s*+\w++\s*+)?(?=,|$)")
_GIVES_KEY = re.compile(r"\bapiKey\b")
_USES_AZURE = re.compile(r"\bnew Azure(Chat)?OpenAI\(")
_TOOL = re.compile(
    r"""\b(?:(?P<holder>\w{1,100})["']? ?[:=] ?)?(?:tool|createTool)\(\s{0,40}\{\s{0,40}"""
    r"""(?:(?:name|id): ?["'](?P<name>[\w.-]{1,128})["'])?"""
    r"""|\bname: ?["'](?P<described>[\w.-]{1,128})["'],"""
    r"""(?=[^{}]{0,500}\b(?:parameters|input_schema|schema)\b)"""
)
# Bundlers let an import start with one of these, in place of the package's source folder.
ROOT_ALIASES = ("@/", "~/")


@dataclass(frozen=True)
class NodeScan:
    """What one file says by itself."""

    # The paths of the repository's modules that it imports, as they are written.
    local_imports: list[str]
    packages: set[str]
    tools: list[FoundItem]
    secrets: list[FoundItem]
    calls_model: bool
    reads_input: bool
    reads_argument: bool
    # Whether it asks its user for one line after another.
    converses: bool
    serves: bool
    # Whether it hands a key to a client, which then does not read its usual variable.
    passes_key: bool
    uses_azure: bool


def scan_node_file(file: Path) -> NodeScan:
    """Return the facts of a file, leaving out its lines of comment."""
    text = _COMMENT_LINE.sub("", read_text(file))
    imports = _IMPORT.findall(text)
    local_imports = [name for name in imports if name.startswith((".", *ROOT_ALIASES))]
    packages = set(imports).difference(local_imports)
    return NodeScan(
        local_imports=local_imports,
        packages=packages,
        tools=list(_tools(text, file)),
        secrets=[
            variable
            for variable in _required_variables(text, file)
            if names_a_secret(variable.name)
        ],
        calls_model=has_model_url(text) or any(map(_MODEL_PACKAGE.fullmatch, packages)),
        reads_input=bool(_READS_INPUT.search(text)),
        reads_argument=bool(_READS_ARGUMENT.search(text)),
        converses=bool(_CONVERSES.search(text)),
        serves=bool(_SERVES.search(text)),
        passes_key=bool(_GIVES_KEY.search(text)),
        uses_azure=bool(_USES_AZURE.search(text)),
    )


def _tools(text: str, file: Path) -> Iterator[FoundItem]:
    for line, match in _matches_with_lines(_TOOL, text):
        name = match["name"] or match["described"] or match["holder"]
        if name:
            yield FoundItem(name, file, line)


def _required_variables(text: str, file: Path) -> Iterator[FoundItem]:
    for line, match in _matches_with_lines(_REQUIRED_VARIABLE, text):
        yield FoundItem(match[1], file, line)
    for line, match in _matches_with_lines(_UNPACKED, text):
        for name in _WITHOUT_DEFAULT.findall(match[1]):
            yield FoundItem(name, file, line)


def _matches_with_lines(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    line = 1
    counted_to = 0
    for match in pattern.finditer(text):
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        yield line, match
