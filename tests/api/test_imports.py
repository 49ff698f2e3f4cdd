"""Importing `gatewright.api` stays cheap."""

import subprocess
import sys


def test_an_agent_that_imports_the_api_waits_for_no_other_package():
    code = "import sys, gatewright.api\n"
    code += "print(*{'pydantic', 'scipy', 'numpy', 'ruamel'} & {*sys.modules})"
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()
