import pytest

from install.packages import build_wheel, dependency_wheels
from support import CHECKOUT
from workflow.act import Runner


@pytest.fixture(scope="session")
def gatewright_wheel(tmp_path_factory):
    return build_wheel(CHECKOUT, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """The runner can install, by name, the wheels that a test puts here."""
    return tmp_path_factory.mktemp("index")


@pytest.fixture(scope="session")
def runner(tmp_path_factory, index):
    return Runner(tmp_path_factory.mktemp("runner"), [dependency_wheels(), index])
