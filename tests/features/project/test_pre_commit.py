"""The pre-commit hooks, which run `validate` and `compile --check`."""

import json

from support import CHECKOUT, SCRIPTS, Project


def test_the_pre_commit_hooks(project, tmp_path):
    hooks = Project(tmp_path / "hooks")
    hooks.git("init", "-q")
    hooks.write(".pre-commit-hooks.yaml", (CHECKOUT / ".pre-commit-hooks.yaml").read_bytes())
    ids = "gatewright-validate", "gatewright-compile-check"
    chosen = [{"id": id, "args": ["--project", "app"]} for id in ids]
    config = {"repos": [{"repo": str(hooks.root), "rev": hooks.commit(), "hooks": chosen}]}
    project.write(".pre-commit-config.yaml", json.dumps(config))
    project.env |= {
        "PRE_COMMIT_HOME": str(tmp_path / "home"),
        "PATH": f"{SCRIPTS}:{project.env['PATH']}",
    }
    app = Project(project.root / "app")
    app("init")

    def failures():
        project.commit()
        out = project.execute("pre-commit", "run", "--all-files").out
        assert out.count("Passed") + out.count("Failed") == 2
        return [id for id in ids if f"hook id: {id}" in out]

    assert failures() == ["gatewright-compile-check"]
    app("compile")
    assert failures() == []
    app.edit("gatewright.yaml", "target: support", "target: nobody")
    assert failures() == list(ids)
