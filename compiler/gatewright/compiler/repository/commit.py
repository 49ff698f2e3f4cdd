"""A scratch copy of a commit, filled as far as it is needed."""

import os
import tempfile
from pathlib import Path

from gatewright.compiler.repository.git import commit_of, git, git_or_refuse
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


class CommitCopy:
    def __init__(self, repository: Path, ref: str | None) -> None:
        """`ref`, or else the merge base with the default branch."""
        commit = _merge_base(repository) if ref is None else commit_of(repository, ref)
        if commit is None:
            message = "found no default branch" if ref is None else f"`{ref}` is not a commit here"
            hint = "name a commit of this repository with --base; fetch it if the clone is shallow"
            if near := ref and closest(ref, _ref_names(repository)):
                hint = f"did you mean `{near}`? Otherwise {hint}"
            raise BadInput(Diagnostic(Code.GIT, message, hint))
        self.commit, self._repository = commit, repository
        # It removes itself when the process ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        self.tree = Path(self._scratch.name).resolve() / "tree"
        self.tree.mkdir()
        self._git("read-tree", commit)

    def export(self, *patterns: str) -> None:
        """With no pattern, every file."""
        files = self._git("ls-files", "-z", *patterns)
        self._git("checkout-index", "-f", "-z", "--stdin", input=files)

    def _git(self, *arguments: str, input: bytes = b"") -> bytes:
        """With an index and tree of its own, where the change's .gitattributes has no say."""
        env = {"GIT_INDEX_FILE": str(self.tree.with_name("index"))}
        whole = "-c", "core.sparseCheckout=false", f"--work-tree={self.tree}"
        return git_or_refuse(self._repository, *whole, *arguments, input=input, env=env)


def _ref_names(folder: Path) -> list[str]:
    names = git(folder, "for-each-ref", "--format=%(refname:short)") or b""
    return ["HEAD", *os.fsdecode(names).split()]


def _merge_base(folder: Path) -> str | None:
    found = (git(folder, "merge-base", "HEAD", branch) for branch in _DEFAULT_BRANCHES)
    return next((commit.decode().strip() for commit in found if commit), None)
