from pathlib import Path

import pytest

from model.server import serve


@pytest.fixture(scope="session")
def model_url():
    with serve() as url:
        yield url


@pytest.fixture(scope="session")
def tool_model_url():
    template = Path(__file__).with_name("chatml_tools.jinja")
    with serve(options=["--jinja", "--chat-template-file", template]) as url:
        yield url
