"""Where the generated workflows install Gatewright from, and whether they can."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import real_path
from gatewright.spec.ci import CiSettings
from gatewright.spec.diagnostics import Code, Diagnostic

NAME_A_SOURCE = (
    "set the Project's `ci.gatewright` to a `git+https://` URL, "
    "or to a wheel or checkout inside the repository"
)
_LOCAL_HOST = re.compile(r"localhost|127\.|::1")
_USUAL_BRANCHES = ("", "HEAD", "main", "master", "develop", "trunk")


@dataclass(frozen=True)
class GatewrightSource:
    """The source that a Project names, or else that of the running copy.

    Finding out may take git, so it is done only when somebody asks.
    """

    root: Path
    repository: Path
    # A URL, or a path from `root` that starts with a dot.
    named: str | None = None
    place: Place | None = None
    settings: CiSettings = field(default_factory=CiSettings)

    @cached_property
    def location(self) -> str | None:
        """Return a URL or a path from the project's root, or None if no source is known."""
        from gatewright.compiler.repository.origin import running_source

        return self.named or running_source(self.root, self.repository)

    @property
    def git_host(self) -> str:
        """Return the host, with any port, of a source in git. For another source it is empty."""
        if not (self.location or "").startswith("git+"):
            return ""
        return urlsplit(_without_brackets(self.location or "")).netloc.rpartition("@")[2]

    @cached_property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """Return why CI cannot reach the source, or would not always get the same code from it."""
        # Going through Problems masks any secret in the URL.
        problems = Problems()
        if self.location is None:
            message = "CI cannot install Gatewright: no source is named, and this copy records none"
            problems.warning(Code.UNREACHABLE_SOURCE, self.place, message, NAME_A_SOURCE)
        elif reason := self._why_unreachable(self.location):
            message = f"CI cannot reach `{self.location}`: {reason}"
            problems.warning(Code.UNREACHABLE_SOURCE, self.place, message, NAME_A_SOURCE)
        elif _follows_a_branch(self.location):
            message = f"`{self.location}` follows a branch, so a push there changes this check"
            hint = "pin it: end the URL with `@` and a commit or a tag"
            problems.warning(Code.BAD_SOURCE, self.place, message, hint)
        return problems.finish()

    def _why_unreachable(self, source: str) -> str | None:
        if source.startswith("."):
            is_ignored = ignored_paths([real_path(self.root / source)], self.repository)
            return "git ignores it, so no checkout has it" if is_ignored else None
        url = urlsplit(_without_brackets(source))
        if url.scheme.endswith("file") or _LOCAL_HOST.match(url.netloc):
            return "it is on this machine only"
        has_token = self.settings.git_token or self.git_host in self.settings.git_hosts
        if url.scheme.endswith("ssh") and not has_token:
            return "a runner has no SSH key, and `ci.git_token` names no secret"
        return None


def _follows_a_branch(source: str) -> bool:
    revision = urlsplit(_without_brackets(source)).path.partition("@")[2]
    return source.startswith("git+") and revision in _USUAL_BRANCHES


def _without_brackets(url: str) -> str:
    # `urlsplit` raises on brackets that hold no IPv6 address.
    return url.replace("[", "").replace("]", "")
