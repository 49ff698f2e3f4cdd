"""The inspection `check` counts all its findings, however few of them it keeps."""

import json


def test_warnings_are_counted_beyond_those_that_are_kept(project):
    undeclared_tools = [f"tool_{number}" for number in range(210)]
    case = {"input": "a", "checks": {"required_tools": undeclared_tools}}
    project.define([case], "answer = str", agent={"tools": ["search"]})
    manifests = project.read("gatewright.yaml")
    project.write("gatewright.yaml", f"kind: Project\ncheck: true\n---\n{manifests}")
    project.commit()
    findings = project("check", "--json").json["findings"]
    warnings = sum(finding["severity"] == "warning" for finding in findings)
    assert warnings > 200

    project("ci", "plan", "--base", "main", "--outputs", "../out", "--results", "../plan.json")

    (inspection,) = json.loads(project.read("../plan.json"))["inspections"]
    assert (inspection["errors"], inspection["warnings"]) == (0, warnings)
    assert len(inspection["problems"]) == 200
