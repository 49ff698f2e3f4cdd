import pytest

from install.packages import build_wheel, copy_checkout


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def wheel(source, tmp_path_factory):
    return build_wheel(source.root, tmp_path_factory.mktemp("dist"))
