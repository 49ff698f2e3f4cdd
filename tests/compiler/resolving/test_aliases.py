"""The Plan holds every model alias resolved, and one that cannot be called fails only if used."""

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.spec.diagnostics import BadInput

PROJECT = """\
kind: Project
models: {fast: {name: small, provider: groq}}
litellm: {config: litellm.yaml}
"""
LITELLM = """\
model_list:
  - {model_name: direct, litellm_params: {model: gemini/flash}}
  - {model_name: proxied, litellm_params: {model: bedrock/titan}}
"""


@pytest.fixture
def aliases(project):
    project.write("gatewright.yaml", PROJECT)
    project.write("litellm.yaml", LITELLM)
    return load_plan(project.root).aliases


def test_an_alias_gives_its_model_and_its_endpoint(aliases):
    assert aliases.get("fast").settings.name == "small"
    assert aliases.get("direct").endpoint.api_key_env == "GEMINI_API_KEY"
    assert aliases.get("small") is None


def test_an_alias_that_cannot_be_called_says_why_when_it_is_used(aliases):
    with pytest.raises(BadInput, match="`bedrock` has no preset"):
        aliases.get("proxied")
