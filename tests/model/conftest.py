import pytest

from model.server import serve


@pytest.fixture(scope="session")
def model_url():
    with serve() as url:
        yield url
