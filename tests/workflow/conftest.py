import pytest

from install.packages import build_wheel, dependency_wheels
from support import CHECKOUT, Project
from workflow.act import Runner
from workflow.shop import AGENT, MANIFEST, publish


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


@pytest.fixture(scope="session")
def library(index, tmp_path_factory):
    """The source of the agent's dependency, which the runner has only as a wheel."""
    code = 'def days(number): return f"{number} days"'
    return publish(index, tmp_path_factory.mktemp("library"), "shop_words", code)


@pytest.fixture
def open_shop(project, gatewright_wheel, library):
    """Commit a gated project to `main`, and start a branch."""

    def open_shop(folder="."):
        shop = Project(project.root / folder)
        shop.env["PYTHONPATH"] = str(library)
        shop.write(f"vendor/{gatewright_wheel.name}", gatewright_wheel.read_bytes())
        shop.write(".gitignore", "__pycache__/\n")
        shop.write("requirements.txt", "shop-words==1\n")
        shop.write("agent.py", AGENT)
        shop.write("gatewright.yaml", MANIFEST.replace("WHEEL", gatewright_wheel.name))
        assert "warning" not in shop("compile").text
        shop("baseline", "update")
        shop.commit()
        shop.git("checkout", "-qb", "change")
        return shop

    return open_shop


@pytest.fixture
def shop(open_shop):
    return open_shop()
