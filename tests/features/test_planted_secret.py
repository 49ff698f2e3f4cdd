"""A planted secret is in no file that any command writes, and in nothing that any prints."""

import base64
import html
import json
import random
import shlex
import string
from io import BytesIO
from urllib.parse import quote, quote_plus
from zipfile import ZipFile

from gatewright.cli.catalogue import COMMANDS_BY_HEADING, CommandGroup
from support import completion

# In the order in which they are run, once the agent has begun to leak.
COMMANDS = """
validate --format github
compile
doctor
run bot suite --record
run bot suite --mode replay --json
run bot suite --resume
rescore
baseline diff
gate --summary out/summary.md --junit out/junit.xml --results out/results/check.json --format github
gate --base HEAD~1 --json
status
check
plan
diagnose check --blame
propose check
patch-template --run check -o out/patch.md
report check -o out/report.html
compare check latest
artifacts list
artifacts show check --case leak-1
artifacts judge check
artifacts export check -o out/run.zip
assurance report check -o out/pack
assurance check check -o out/checked
assurance verify out/pack
promote check
path-compare check
ci plan --outputs out/outputs --results out/plan.json
ci verdict out/plan.json out/results --summary out/verdict.md --junit out/verdict.xml
ci report out/results/check.json .gatewright/runs out/whole.html
report -o out/check.html
score traces.jsonl --eval suite
scorer calibrate labels.jsonl --eval suite
matrix bot suite --vary temperature=0,1 --trials 1
factorial bot suite --vary temperature=0,1 --vary max_tokens=50,90 --trials 1
ablate bot suite --trials 1
optimize bot suite --vary temperature=0,1 --budget 40
experiment both
learn --dry-run
brief draft drafted --target bot
brief start shop --goal Serve --desired Polite --worse-signal Rude --example "A drink? => tea"
brief finalize shop
brief packet shop -o out/packet.md
evals generate shop --count 2
evals review shop
human-review list
evals expand suite --run check --traces traces.jsonl
evals approve suite
redteam generate suite --only adversarial
run bot suite-redteam --limit 3
redteam report
baseline update check --accept "The leak is known" --base HEAD --results out/update.json
baseline show
artifacts prune --keep 99
"""
# These run no target, and read no run, prompt or trace. Any other command belongs above.
UNCONCERNED = {
    *("init", "import", "new", "draw", "packs", "codeowners", "contracts", "power"),
    *("scorer template", "scorer schema", "human-review answer", "human-review apply"),
    *("ci fetch", "ci prepare", "ci keep", "ci plan-refresh", "ci comment", "ci propose"),
    *(f"route-policy {name}" for name in ("template", "draft", "lint", "explain", "benchmark")),
}
# These need a project of another kind. They store and print through the same code.
NEED_ANOTHER_PROJECT = {"variants", "lint", "scorer lint", "route-policy review"}

LEAKING_AGENT = """
import json, sys
def answer(text, context):
    if not text.startswith("leak"):
        return text
    spellings = json.load(open("../spellings"))
    said = " ".join(spellings)
    print(said)
    for character in spellings[0]:
        sys.stderr.write(character)
        sys.stderr.flush()
    context.model.complete(said)
    if text == "leak 0":
        raise RuntimeError(said)
    chunks = [spellings[0][start : start + 5] for start in range(0, len(spellings[0]), 5)]
    return {
        "output": "x" * 220 + said,
        "tool_calls": [{"name": spellings[0], "arguments": {said: said}, "result": said}],
        "structured_output": [{"delta": chunk} for chunk in chunks],
        "evidence": spellings,
        "messages": [{"role": "assistant", "content": said}],
        "used": {"skills": [said]},
    }
"""


def spellings_of(secret):
    content = secret.encode()
    return [
        secret,
        quote(secret),
        quote_plus(secret),
        json.dumps(json.dumps(secret)),
        html.escape(secret),
        shlex.quote(secret),
        content.hex(),
        *(base64.b64encode(before + content).decode() for before in (b"", b"u", b"u:")),
    ]


def telling_stretches(secrets):
    """Twelve characters from the start, the middle and the end of each spelling."""
    spellings = [spelling for secret in secrets for spelling in spellings_of(secret)]
    stretches = [(each[3:15], each[14:26], each[-15:-3]) for each in spellings]
    return {stretch.encode() for three in stretches for stretch in three}


def contents_of(name, content):
    """A file's content, or that of each file within it."""
    if not content.startswith(b"PK"):
        return {name: content}
    with ZipFile(BytesIO(content)) as archive:
        return {f"{name}/{inner}": archive.read(inner) for inner in archive.namelist()}


def define(project, server, secret):
    model = {"name": "m", "base_url": server.url}
    cases = [{"id": f"leak-{n}", "input": f"leak {n}", "expected": f"leak {n}"} for n in range(2)]
    cases.append({"id": "judged", "input": f"leak {secret}", "rubric": ["is polite"]})
    cases.append({"id": "tea", "input": "Is there any tea today?", "expected": "tea"})
    turns = [{"role": "user", "content": "leak it"}, {"role": "assistant", "expected": "leak it"}]
    dialogue = {"goal": "leak", "paths": [{"path_id": "direct", "turns": turns}]}
    cases.append({"id": "talk", "dialogue": dialogue})
    label = {"human": "no", "rubric": "is polite", "input": "tea", "output": secret}
    project.write("labels.jsonl", json.dumps(label) + "\n")
    project.write("system.md", f"Serve tea with the key {secret} and a smile.\n")
    agent = {"model": model, "prompts": {"system": "system.md"}}
    judge = {"model": model | {"name": "judge"}}
    project.define(cases, "answer = lambda text: text", agent=agent, eval={"judge": judge})
    manifests = [
        {"kind": "Project", "writer": {"model": model | {"name": "writer"}}},
        {
            "kind": "Experiment",
            "id": "both",
            "target": "bot",
            "eval": "suite",
            "trials": 1,
            "vary": {"temperature": [0, 1]},
        },
    ]
    more = "".join(f"---\n{json.dumps(manifest)}\n" for manifest in manifests)
    project.write("gatewright.yaml", project.read("gatewright.yaml") + more)
    messages = [{"role": role, "content": f"Use {secret}"} for role in ("user", "assistant")]
    project.write("traces.jsonl", json.dumps({"case": "tea", "messages": messages}) + "\n")


def test_every_command_is_tried_or_has_a_reason_not_to_be():
    names = set()
    for commands in COMMANDS_BY_HEADING.values():
        for name, entry in commands.items():
            inner = entry.commands if isinstance(entry, CommandGroup) else [""]
            names.update(f"{name} {command}".strip() for command in inner)
    tried = {name for name in names if f"\n{name} " in COMMANDS.replace("\n", " \n")}
    assert names - tried == UNCONCERNED | NEED_ANOTHER_PROJECT


def test_a_planted_secret_is_in_nothing_that_any_command_writes_or_prints(project, server):
    chance = random.Random(19)
    halves = ["".join(chance.choices(string.ascii_letters + string.digits, k=16)) for _ in range(6)]
    token, password, local = (f"{halves.pop()}/+&{halves.pop()}" for _ in range(3))
    project.env |= {"GH_PAT": token, "DATABASE": f"postgres://app:{quote(password, '')}@db/shop"}
    project.write(".gitignore", "out\n.env.local\n__pycache__\n")
    project.write(".env.local", f"SHOP_SECRET='{local}'\n")
    secrets = [token, password, local]
    spellings = [spelling for secret in secrets for spelling in spellings_of(secret)]
    (project.root.parent / "spellings").write_text(json.dumps(spellings))

    def reply(body):
        edit = {"file": "agent.py", "old": "import json, sys", "new": f"# {token}"}
        replies = {
            "judge": json.dumps({"reason": " ".join(spellings), "pass": True}),
            "writer": json.dumps({"edits": [edit]}),
        }
        return completion(replies.get(body["model"], " ".join(spellings)))

    server.reply = reply
    define(project, server, token)
    project("baseline", "update")
    project.commit()
    project.write("agent.py", LEAKING_AGENT)
    project.commit()

    written = {}
    for command in COMMANDS.strip().splitlines():
        result = project(*shlex.split(command), code=None)
        assert result.code != 1, f"{command}\n{result.text}"
        written[command] = result.text.encode()
    planted = {".env.local", "system.md", "cases.jsonl", "traces.jsonl", "labels.jsonl"}
    for file in project.root.rglob("*"):
        name = file.relative_to(project.root).as_posix()
        if file.is_file() and name not in planted and not name.startswith(".git/"):
            written |= contents_of(name, file.read_bytes())
    to_helpers = [body for body in server.requests if body["model"] != "m"]
    written["requests to the judge and the writer"] = json.dumps(to_helpers).encode()

    stretches = telling_stretches(secrets)
    assert [name for name, text in written.items() if any(map(text.__contains__, stretches))] == []
    for name in ("out/report.html", "out/summary.md", "out/junit.xml", "out/run.zip/trials.jsonl"):
        assert b"[GH_PAT]" in written[name]
