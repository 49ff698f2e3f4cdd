"""`route-policy benchmark` on a policy that lists only invalid routes."""

import pytest


def path(id, reply):
    turns = [{"role": "user", "content": "My parcel?"}, {"role": "assistant", "expected": reply}]
    return {"path_id": id, "turns": turns}


@pytest.mark.parametrize("route_id", ["refuse", "never"])
def test_a_path_that_the_policy_forbids_is_meant_to_fail(project, route_id):
    dialogue = {
        "paths": [path("tell", "It has shipped"), path("refuse", "Ask somebody else")],
        "route_policy": {"invalid_routes": [{"id": route_id, "path_id": "refuse"}]},
    }
    project.define([{"id": "parcel", "dialogue": dialogue}], "answer = str")

    routes = project("route-policy", "benchmark", "suite", "--json").json["routes"]

    outcomes = [(route["route"], route["meant_to_pass"], route["passed"]) for route in routes]
    assert outcomes == [("tell", True, True), (route_id, False, False)]


def test_a_path_that_is_forbidden_only_with_some_tool_is_still_meant_to_pass(project):
    invalid = {"id": "tell", "path_id": "tell", "required_tools": ["ticket"]}
    dialogue = {
        "paths": [path("tell", "It has shipped")],
        "route_policy": {"invalid_routes": [invalid]},
    }
    project.define([{"id": "parcel", "dialogue": dialogue}], "answer = str")

    routes = project("route-policy", "benchmark", "suite", "--json").json["routes"]

    outcomes = [(route["meant_to_pass"], route["passed"]) for route in routes]
    assert outcomes == [(True, True), (False, False)]


def test_a_policy_that_forbids_every_path_fails(project):
    dialogue = {
        "paths": [path("tell", "It has shipped")],
        "route_policy": {"invalid_routes": [{"id": "tell", "path_id": "tell"}]},
    }
    project.define([{"id": "parcel", "dialogue": dialogue}], "answer = str")

    assert "`tell` should pass" in project("route-policy", "benchmark", "suite", code=3).out
