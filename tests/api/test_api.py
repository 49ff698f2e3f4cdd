"""The public Python API."""

import inspect
from importlib.metadata import version

import pytest

from gatewright import api


def test_the_public_names_are_exactly_those_of_all():
    public = {n for n, value in vars(api).items() if n[0] != "_" and not inspect.ismodule(value)}
    assert sorted(api.__all__) == sorted(public | {"__version__"})


@pytest.mark.parametrize("name", api.__all__)
def test_each_class_and_function_has_a_docstring(name):
    value = getattr(api, name)
    if inspect.isclass(value) or inspect.isfunction(value):
        # A dataclass with none gets its signature instead.
        assert value.__doc__ and not value.__doc__.startswith(f"{name}(")


def test_the_version_is_the_installed_one_and_the_levels_are_in_order():
    assert api.__version__ == version("gatewright")
    assert 1 <= api.API_LEVEL_MIN <= api.API_LEVEL
