"""`gatewright baseline diff` and `baseline show`."""

from answering import (
    answers,
    baselined,
    changes,
)


def test_diff_and_show(project):
    baselined(project, a="no")
    start = project.commit()
    assert "failed  a     0/1" in project("baseline", "show").out
    answers(project, b="no")
    wanted = {"a": "improved", "b": "worse"}
    assert changes(project("baseline", "diff", "--json").json["baselines"][0]) == wanted
    assert "baselines" not in project.git("status", "--porcelain")
    project("baseline", "update")
    (diff,) = project("baseline", "diff", "--base", start, "--json").json["baselines"]
    assert (changes(diff), diff["trials"]) == (wanted, 0)
