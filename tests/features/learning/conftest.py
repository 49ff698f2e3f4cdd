"""The fixture that runs `learn` on a few files."""

import json

import pytest

from gatewright.compiler.resolving.resolve import empty_plan, load_plan
from gatewright.features.learning.choosing import choose_agents
from gatewright.features.learning.drafting import draft_agents


class Learnt:
    """Runs `learn` in this process, and loads what it wrote as any other command would."""

    def __init__(self, project, files):
        for name, content in files.items():
            project.write(name, json.dumps(content) if isinstance(content, dict) else content)
        has_project = (project.root / "gatewright.yaml").exists()
        self.choice = choose_agents((load_plan if has_project else empty_plan)(project.root))
        self.left_out = {entry.item.name: entry for entry in self.choice.left_out}
        self.manifests = []
        if self.choice.agents:
            draft_agents(self.choice).write()
            self.plan = load_plan(self.choice.plan.root)
            assert not self.plan.warnings
            declared = {agent.manifest.id: agent.manifest for agent in self.plan.manifests.agents}
            self.manifests = [declared[agent.id] for agent in self.choice.agents]
        self.entrypoints = [each.entrypoint or each.command or each.url for each in self.manifests]

    @property
    def only(self):
        (manifest,) = self.manifests
        return manifest

    @property
    def tools(self):
        return {tool.name: tool.entrypoint for tool in self.only.tools}


@pytest.fixture
def learn(project):
    return lambda files: Learnt(project, files)
