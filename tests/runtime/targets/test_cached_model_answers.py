"""A cache that changes with every use is known in later runs by the model calls that it spares."""

AGENT = """
    import json, os, sqlite3, urllib.request

    def chat(text):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        call = urllib.request.Request(url, body, {"content-type": "application/json"})
        return json.load(urllib.request.urlopen(call))["choices"][0]["message"]["content"]

    def answer(text):
        with sqlite3.connect("cache.db") as db:
            db.execute("create table if not exists answers (question, answer, hits)")
            if not db.execute("update answers set hits = hits + 1").rowcount:
                db.execute("insert into answers values (?, ?, 0)", [text, chat(text) + ", please"])
            return db.execute("select answer from answers").fetchone()[0]
"""


def test_it_gives_neither_repeats_nor_an_older_versions_answers(project, server):
    cases = [{"input": "Some tea", "expected": "tea"}]
    settings = {"concurrency": 1, "env": {"OPENAI_BASE_URL": server.url}}
    project.define(cases, AGENT, agent=settings)
    project.run()
    assert "its cache in cache.db" in project.run("--trials", 3, code=2).json["unknown"]

    project.define(cases, AGENT.replace("please", "thanks"), agent=settings)
    assert "its cache in cache.db" in project.run(code=2).json["unknown"]
    assert len(server.requests) == 1


def test_it_does_not_refresh_a_baseline_in_the_models_place(project, server):
    settings = {"concurrency": 1, "env": {"OPENAI_BASE_URL": server.url}}
    project.define([{"input": "Some tea", "expected": "tea"}], AGENT, agent=settings)
    project("baseline", "update")
    baseline = project.read("baselines/check.json")
    assert "now calls none" in project("baseline", "update", code=2).text
    assert project.read("baselines/check.json") == baseline

    (project.root / "cache.db").unlink()
    project("baseline", "update")
    assert len(server.requests) == 2
