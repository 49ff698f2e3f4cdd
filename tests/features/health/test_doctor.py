"""`gatewright doctor`."""

import socket


def failed_subjects(checks):
    return {check["subject"] for check in checks if check["state"] == "fail"}


def test_doctor_names_each_thing_that_is_missing(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = {"name": "m", "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        agent = {"model": model, "required_env": ["REGION"]}
        project.define([{"input": "a", "expected": "b"}], "from absent import answer", agent=agent)
        without = project("doctor", "--json", code=3).json["checks"]
        with_region = project("doctor", "--json", code=3, env={"REGION": "eu"}).json["checks"]
    failed = [failed_subjects(without), failed_subjects(with_region)]
    always = {"bot: entry point", "generated files", "check: baseline"}
    assert failed == [{*always, "bot: variables"}, {*always, "bot: endpoint"}]


def test_doctor_tries_the_endpoint_of_an_agents_own_client(project, server):
    project.define(
        [{"input": "a", "expected": "b"}], "answer = str", agent={"secrets": ["OPENAI_API_KEY"]}
    )
    found = project("doctor", code=3, env={"OPENAI_API_KEY": "key", "OPENAI_BASE_URL": server.url})
    assert f"{server.url}: it answers" in found.out and "would call OpenAI" in found.out
