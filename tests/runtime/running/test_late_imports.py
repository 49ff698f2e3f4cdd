"""A module that is saved during a run, before the agent first imports it by a computed name."""

import pytest

from support import wait_until

AGENT = """
    import importlib, os, time

    def answer(text):
        open(os.environ["HOLD"] + ".started", "w").close()
        while not os.path.exists(os.environ["HOLD"]):
            time.sleep(0.02)
        with open("made.py", "w") as file:
            file.write("WORD = 'tea'")
        return importlib.import_module(text).WORD + " " + importlib.import_module("ma" + "de").WORD
"""


@pytest.mark.parametrize(("saved", "code"), [("WORD = 'new'", 2), ("WORD = 'old'", 0)])
def test_only_a_change_is_an_edit(project, tmp_path, saved, code):
    project.write("plugin.py", "WORD = 'old'")
    project.define([{"input": "plugin", "expected": "tea"}], AGENT)
    project.commit()
    release = tmp_path / "release"
    update = project.start("baseline", "update", env={"HOLD": str(release)})
    wait_until(release.with_suffix(".started").exists)
    project.write("plugin.py", saved)
    release.touch()
    update.communicate()
    assert update.returncode == code
    assert (project.root / "baselines/check.json").exists() == (code == 0)
