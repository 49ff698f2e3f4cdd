import pytest

from .services import RunningService


@pytest.fixture
def service():
    with RunningService() as running:
        yield running
