"""Gate the support example, break its agent in a scratch copy, and watch the gate catch it."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
REGRESSION = 3


def gate(project: Path) -> int:
    print("$ gatewright gate support\n", flush=True)
    command = [sys.executable, "-m", "gatewright", "gate", "support"]
    code = subprocess.run(command, cwd=project).returncode
    print(f"(exit {code})\n", flush=True)
    return code


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        # Laid out like the repository, which the manifest's paths refer to.
        Path(scratch, ".git").mkdir()
        project = Path(scratch, "examples", "support")
        shutil.copytree(EXAMPLES / "support", project, ignore=shutil.ignore_patterns(".*"))

        print("1. The agent as committed, against its committed baseline.\n")
        before = gate(project)

        print("2. A pull request changes `30 days` to `14 days` in shop.py.\n")
        shop = project / "shop.py"
        shop.write_text(shop.read_text().replace("30 days", "14 days"))
        after = gate(project)

    caught = (before, after) == (0, REGRESSION)
    print("The regression was caught." if caught else "The demo did not go as it should.")
    return 0 if caught else 1


if __name__ == "__main__":
    sys.exit(main())
