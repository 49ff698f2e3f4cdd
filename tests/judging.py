"""A project whose rubrics are judged by a model on loopback."""

import json

from echoing import ECHO

YES, NO = (json.dumps({"reason": "Because.", "pass": holds}) for holds in (True, False))


def define(project, server, cases, **model):
    """Define an agent that echoes, and an eval whose judge is the server."""
    judge = {"model": {"name": "j", "base_url": server.url, **model}}
    project.define(cases, ECHO, eval={"judge": judge})


def asked(body):
    """Return the question in a request to the judge."""
    return body["messages"][1]["content"]
