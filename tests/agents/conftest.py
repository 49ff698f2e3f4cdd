import os
import shutil
import socket
from pathlib import Path

import pytest

from support import CHECKOUT, GIT_ENV, SCRIPTS

from .shop_model import KEY, ShopModel

# It holds the frameworks, and not Gatewright.
AGENTS_VENV = CHECKOUT / ".tools" / "agents"
NODE_MODULES = CHECKOUT / ".tools" / "agents-node" / "node_modules"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OTEL_SDK_DISABLED": "true",
}


@pytest.fixture
def model():
    with ShopModel() as running:
        yield running


@pytest.fixture
def shop(project, model, tmp_path):
    """A project with the shop's agents, in an environment that knows only of `model`."""
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run these with `.ci/nox -s agents`, which leaves only loopback"
    shutil.copytree(Path(__file__).with_name("shop"), project.root, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    (tmp_path / "home").mkdir()
    programs = [SCRIPTS, *(Path(shutil.which(name)).parent for name in ("node", "git"))]
    project.env = {
        **GIT_ENV,
        **NO_TELEMETRY,
        "HOME": str(tmp_path / "home"),
        "PATH": os.pathsep.join([*map(str, programs), os.defpath]),
        "VIRTUAL_ENV": str(AGENTS_VENV),
        "LANG": "C.UTF-8",
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": model.url,
        "GOOGLE_API_KEY": KEY,
    }
    return project
