"""The programs that the `workflow` session installs."""

from support import CHECKOUT


def program(name, folder="actions"):
    path = CHECKOUT / ".tools" / folder / "bin" / name
    assert path.exists(), f"{path} is missing: run `.ci/nox -s workflow`"
    return path
