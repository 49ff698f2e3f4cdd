"""A scratch copy of a commit, which is filled only as far as it is needed."""

import os
import tempfile
from pathlib import Path

from gatewright.compiler.repository.git import commit_of, git, git_or_refuse
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_REF_HINT = "name a commit of this repository with --base; fetch it if the clone is shallow"


class CommitCopy:
    """A temporary folder, `tree`, that files of one commit can be exported to."""

    def __init__(self, repository: Path, ref: str | None) -> None:
        """Prepare a copy of `ref`, or else of the merge base with the default branch."""
        self.commit = _merge_base(repository) if ref is None else _named_commit(repository, ref)
        self._repository = repository
        # It removes itself when the process ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        self.tree = Path(self._scratch.name).resolve() / "tree"
        self.tree.mkdir()
        self._git("read-tree", self.commit)

    def export(self, *patterns: str) -> None:
        """Write the files that match git's path patterns, or every file if there is no pattern."""
        files = self._git("ls-files", "-z", *patterns)
        self._git("checkout-index", "-f", "-z", "--stdin", input=files)

    def _git(self, *arguments: str, input: bytes = b"") -> bytes:
        """Run git with its own index and tree, where a changed .gitattributes has no say."""
        env = {"GIT_INDEX_FILE": str(self.tree.with_name("index"))}
        options = ("-c", "core.sparseCheckout=false", f"--work-tree={self.tree}")
        return git_or_refuse(self._repository, *options, *arguments, input=input, env=env)


def _merge_base(repository: Path) -> str:
    for branch in _DEFAULT_BRANCHES:
        commit = git(repository, "merge-base", "HEAD", branch)
        if commit:
            return commit.decode().strip()
    raise BadInput(Diagnostic(Code.GIT, "found no default branch", _REF_HINT))


def _named_commit(repository: Path, ref: str) -> str:
    commit = commit_of(repository, ref)
    if commit is not None:
        return commit
    meant = closest(ref, _ref_names(repository))
    hint = f"did you mean `{meant}`? Otherwise {_REF_HINT}" if meant else _REF_HINT
    raise BadInput(Diagnostic(Code.GIT, f"`{ref}` is not a commit here", hint))


def _ref_names(repository: Path) -> list[str]:
    names = git(repository, "for-each-ref", "--format=%(refname:short)") or b""
    return ["HEAD", *os.fsdecode(names).split()]
