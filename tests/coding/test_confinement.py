"""Both real programs, and the checks of their trials, are confined by default."""

import socket

from .scripted_model import Shell, in_turn


def test_the_program_and_its_checks_see_only_their_own_work(repo, model, adapter):
    repo.write("hidden/answer.txt", "42")
    repo.write("baselines/other.json", "{}")
    private = ["cases.jsonl", "hidden/answer.txt", "baselines/other.json", ".git/HEAD"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        lines = [f"cat {repo.root / name}" for name in private]
        lines += [f"touch {repo.root}/new", f"bash -c ': < /dev/tcp/127.0.0.1/{port}'"]
        lines += ["printenv UNDECLARED", "touch ~/own own && echo $DECLARED"]
        script = f"({'; '.join(f'{line} && echo done' for line in lines)}) 2> /dev/null"
        check = {"command": {"run": ["sh", "-c", script], "add": "hidden", "equals": "a\ndone"}}
        case = {"id": "a", "input": "Look round.", "checks": [check]}
        repo.define([case], agent={"adapter": adapter, "env": {"DECLARED": "a"}})
        model.script = in_turn(Shell(script), "Done.")
        (trial,) = repo.trials(env={"UNDECLARED": "b"})

    assert model.seen[-1].results[0].split() == ["a", "done"]
    assert trial["status"] == "passed"
