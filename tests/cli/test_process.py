"""The quick start of the process must leave dataclasses working as Python's own do."""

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
