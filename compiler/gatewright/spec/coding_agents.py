"""The coding agents that Gatewright can run."""

from typing import NamedTuple

# The `timeout_seconds` of a coding agent whose manifest has none.
CODING_TIMEOUT_SECONDS = 900


class CodingProgram(NamedTuple):
    """A coding agent's program, and how it reaches its provider."""

    title: str
    executable: str
    # Its package on npm, and the version that the generated workflow installs.
    package: str
    version: str
    provider: str
    url_variable: str
    # Any one of these holds its key. The first that is set counts, and the last is the usual one.
    key_variables: tuple[str, ...]

    @property
    def pinned_package(self) -> str:
        """Return the package with its version, as npm takes it."""
        return f"{self.package}@{self.version}"


# By the name of the adapter.
CODING_PROGRAMS = {
    "claude-code": CodingProgram(
        title="Claude Code",
        executable="claude",
        package="@anthropic-ai/claude-code",
        version="2.1.358",
        provider="anthropic",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"),
    ),
    "codex": CodingProgram(
        title="Codex",
        executable="codex",
        package="@openai/codex",
        version="0.177.3",
        provider="openai",
        url_variable="OPENAI_BASE_URL",
        key_variables=("CODEX_API_KEY", "OPENAI_API_KEY"),
    ),
}
