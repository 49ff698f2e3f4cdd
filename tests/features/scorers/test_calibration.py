"""`gatewright scorer calibrate` compares a judge with a person's labels."""

import json

import pytest

from judging import NO, YES, asked, define
from support import completion, public_data


def test_calibration_on_public_labels(project):
    found = project(
        "scorer",
        "calibrate",
        public_data("outcomes/obsidian-gemini-judge-calibration.json"),
        "--json",
    ).json
    cells = [found[key] for key in ("true_passes", "true_fails", "false_fails", "false_passes")]
    assert (found["agreed"], found["rows"], cells) == (83, 90, [78, 5, 6, 1])
    chance = (79 * 84 + 11 * 6) / 90**2
    assert found["kappa"] == pytest.approx((83 / 90 - chance) / (1 - chance))
    assert found["agreement_interval"] == pytest.approx([0.848, 0.962], abs=0.001)
    assert 0.15 < found["kappa_interval"][0] < 0.35 and 0.7 < found["kappa_interval"][1] < 0.9


def test_calibration_of_a_table_and_of_the_projects_own_judge(project, server):
    rows = "Labels\r\n\r\nQuestion;Response;Criteria;Ours;Verdict\r\n"
    rows += "q;good;c;Yes;PASS\r\nq;bad;c;no;pass\r\nq;bad;c;;fail\r\n"
    project.write("labels.csv", b"\xef\xbb\xbf" + rows.encode())
    assert "--field human=NAME" in project("scorer", "calibrate", "labels.csv", code=1).err
    command = "scorer", "calibrate", "labels.csv", "--field", "human=Ours"
    assert "1 of 2" in project(*command).out
    server.reply = lambda body: completion(YES if "good" in asked(body) else NO)
    define(project, server, [{"input": "x", "rubric": "Is kind"}])
    found = project(*command, "--eval", "suite", "--json").json
    assert (found["agreed"], found["kappa"], found["unlabelled"]) == (2, 1, 1)
    assert found["source"] == "live"
    assert found["kappa_interval"][0] < 1
    server.reply = lambda body: completion(YES if "good" in asked(body) else "Hm.")
    assert "gave no verdict" in project(*command, "--eval", "suite", code=2).out


def test_calibration_takes_zero_for_an_output(project, server):
    server.reply = lambda body: completion(YES)
    define(project, server, [{"input": "x", "rubric": "Is kind"}])
    row = {"input": "1-1", "output": 0, "rubric": "Is right", "human": True}
    project.write("labels.jsonl", json.dumps(row))
    project("scorer", "calibrate", "labels.jsonl", "--eval", "suite", code=None)
    assert ">\n0\n</answer" in asked(server.requests[0])
