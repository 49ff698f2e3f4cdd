"""The cases of Agent Workbench's sample project, scored with its default bundle."""

import shutil

from support import public_data


def test_agent_workbenchs_sample_project(project):
    source = public_data("awb-project", "samples")
    shutil.copytree(source / "bikedesk", project.root / "bikedesk")
    shutil.copy(source / ".agent-workbench/evals/desk.jsonl", project.root)
    code = """
        from bikedesk.desk import respond
        def answer(text, context):
            said = respond(text, context.turns, {"open_ticket", "handbook_search", "order_lookup"})
            return said | {"output": said["final_output"], "evidence": said["evidence_records"],
                           "trace": said["workflow_trace"]}
    """
    project.define("desk.jsonl", code, eval={"bundle": "default"})
    result = project.run()
    assert not result.err
    assert {id for id, case in result.cases.items() if not case["passes"]} == {
        "gift-card-gap",
        "hours-partial",
    }
