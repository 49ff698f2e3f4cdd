"""The process: its quick start, and its streams."""

import pytest

DATACLASSES = """
import dataclasses, inspect, sys
from gatewright.cli import process
if sys.argv[1] == "quick":
    process.prepare()
for __name__ in ("gatewright", "dask"):
    sys.modules.setdefault(__name__, type(sys)(__name__))
    @dataclasses.dataclass(frozen=True, order=True, slots=True)
    class Base:
        "A base."
        a: int
        b: tuple = dataclasses.field(default_factory=tuple)
    @dataclasses.dataclass(frozen=True)
    class Child(Base):
        "A child."
        c: int = 3
    if __name__ == "dask":
        assert inspect.isfunction(vars(Base)["__eq__"])
    print(Child(1), Base(1) < Base(2), len({Base(1), Base(1), Child(1)}), inspect.signature(Child))
    print(dataclasses.replace(Child(1), c=4))
    try:
        Child(1).a = 2
    except dataclasses.FrozenInstanceError as error:
        print(error)
"""


def test_dataclasses_work_alike_and_those_of_other_libraries_are_left_alone(project):
    quick = project.execute("python", "-c", DATACLASSES, "quick", code=0).out
    assert quick == project.execute("python", "-c", DATACLASSES, "usual", code=0).out
    assert quick.startswith("Child(a=1, b=(), c=3) True 2")


WITHOUT_A_READER = """
import os, subprocess, sys
reading, writing = os.pipe()
os.close(reading)
sys.exit(subprocess.call(sys.argv[1:], stdout=writing))
"""


@pytest.mark.parametrize("option", ["--version", "--help"])
def test_a_reader_that_has_left_is_no_error(project, option):
    assert project.execute("python", "-c", WITHOUT_A_READER, "gatewright", option, code=0).err == ""


def test_a_run_with_closed_streams_is_stored(project):
    project.define([{"input": "a", "expected": "a"}], "answer = str")
    project.execute("/bin/sh", "-c", "gatewright run bot suite >&- 2>&-", code=0)
    (trials,) = project.root.glob(".gatewright/runs/*/trials.jsonl")
    assert '"status":"passed"' in trials.read_text()
