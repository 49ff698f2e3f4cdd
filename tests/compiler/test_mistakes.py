"""Each mistake in a manifest gives one diagnostic, at its place and with a way to mend it."""

import re

import pytest

from manifests import AGENT, CASES, CI, COMMAND, EVAL, GATE, KEY, PROVIDER, RULES, case, diagnose


def workload(text):
    """Return an Agent, and a Workload with these keys."""
    return f"{AGENT}---\nkind: Workload\nid: team\n{text}\n"


def graph(a, edges, b="{id: b, target: bot}"):
    """Return a workload with the nodes `a` and `b` and these edges."""
    return workload(f"nodes: [{a}, {b}]\nedges: [{edges}]")


A = "{id: a, target: bot}"
OTHERWISE = "{from: b, to: end, default: true}"
ONWARD = "{from: a, to: b}, {from: b, to: end}"


# In each manifest, « and » surround what must be underlined.
@pytest.mark.parametrize(
    ("manifest", "code", "hint"),
    [
        (graph(A, "{from: [a, b], to: end}", "«{id: b, target: bot}»"), "unreachable-node", "edge"),
        (graph(A, "{from: a, to: b}", "«{id: b, target: bot}»"), "dead-end", "to: end"),
        (graph(A, "{from: a, to: b}, «{from: b, to: a}»"), "dead-end", "`default`"),
        (
            graph(
                A,
                "{from: a, to: b}, «{from: b, to: a, when: step < 9}», " + OTHERWISE,
            ),
            "unbounded-loop",
            "max_visits",
        ),
        (graph(A, "{from: a, to: b}, {from: b, to: «ned»}"), "dangling-reference", "`end`"),
        (
            graph(
                "{id: a, target: bot, routes: [x, «y»]}",
                "{from: a, to: b, when: route == 'x'}, {from: b, to: end}",
            ),
            "unmatched-route",
            "default",
        ),
        (
            graph(
                "{id: a, target: bot, routes: [tech]}",
                ONWARD + ", {from: a, to: end, when: «route == 'teck'»}",
            ),
            "unmatched-route",
            "`tech`",
        ),
        (
            workload("chain: [bot, {target: bot, when: «prior_scor > 0.5»}]"),
            "unknown-name",
            "`prior_score`",
        ),
        (
            workload("chain: [bot, {target: bot, handoff: «'See {prior_ouput}'»}]"),
            "unknown-name",
            "`prior_output`",
        ),
        (workload("chain: [bot, {target: bot, when: «open('x')»}]"), "bad-value", "compare"),
        (workload("chain: [{target: bot, handoff: «'{{ step }}'»}]"), "bad-value", "single"),
        (workload("chain: [{target: bot, when: «step > '1'»}]"), "bad-value", "quotes"),
        (workload("chain: [bot, «bott»]"), "dangling-reference", "`bot`"),
        (workload("chain: [«team»]"), "unbounded-loop", "edge"),
        (case("{id: a, input: hi, «expcet»: {contains: bye}}"), "unknown-key", "`expected`?"),
        (case("{id: a, input: hi, «contains»: bye}"), "unknown-key", "under `checks`"),
        (case("{input: hi, checks: [{«contans»: x}]}"), "unknown-key", "`contains`?"),
        (case("{«question»: hi, expected: x}"), "unknown-key", "`fields`"),
        (case("{input: x, expected: 1,«000»}"), "syntax", "comma ends a value"),
        (AGENT + "env: {HOME: {«workspace»}}\n", "syntax", '`"{workspace}"`'),
        (AGENT + "«workspace»: fixtures\n", "unknown-key", "to the Eval"),
        (case("input: x\n    expected: y\n    «zzz»:"), "unknown-key", "keys here"),
        (EVAL + "scorer: number\ncases: [{input: x, expected: «inf»}]", "bad-value", "1234.5"),
        (PROVIDER + "model: {name: m, base_url: «'http://h:PORT/v1'»}\n", "bad-value", "digits"),
        (AGENT + "env: {PGPASSWORD: «hunter22»}\n", "literal-secret", "revoke"),
        (case("«{id: a, input: hi}»"), "no-check", "add a non-empty"),
        (case("«{id: a, input: hi, expected: ' '}»"), "no-check", "add a non-empty"),
        (case("«{id: a, input: hi, expected: [], checks: [{}]}»"), "no-check", "add"),
        (case("«{input: hi, metadata: {required_terms: []}}»"), "no-check", "add"),
        (case("{input: hi, checks: {required_terms: «[]»}}"), "empty-check", "say what"),
        (case("{input: hi, checks: {json_schema: «{}»}}"), "empty-check", "say what"),
        (case("«{expected: x}»"), "missing-key", "add `input`"),
        (case("{input: hi, expected: «{a: 1}»}"), "wrong-type", "equals"),
        (case("«just text»"), "wrong-type", "key: value"),
        (case("{input: hi, checks: {regex: «'(a'»}}"), "bad-value", "escape"),
        (case("{input: hi, checks: {json_schema: {type: «strng»}}}"), "bad-value", "keywords"),
        (case("«{input: hi, expected: x, weights: {expected: 0}}»"), "bad-value", "above 0"),
        (case("{input: a, expected: x, weights: {«expectd»: 2}}"), "dangling-reference", "did you"),
        (case("{input: hi, expected: x, «input»: ho}"), "duplicate-key", "line 4"),
        (case("{input: hi, metadata: {required_terms: «{a: 1}»}}"), "wrong-type", "list"),
        (
            case("{input: a, expected: x, metadata: {process_expectations: {«required_tool»: a}}}"),
            "unknown-key",
            "`required_tools`?",
        ),
        (
            case("{id: a, input: 1, expected: x}\n  - {id: «a», input: 2, expected: x}"),
            "duplicate-id",
            "line 4",
        ),
        (RULES + "watch: [«scr/**»]\n", "missing-file", "relative"),
        (RULES + "watch: [«'!agent.py'»]\n", "missing-file", "no meaning"),
        (RULES + "watch: [«../x»]\n", "outside-repository", "move the file"),
        (RULES + "trigger: «nightly»\n", "bad-value", "`schedule`"),
        (RULES + "shards: «2»\n", "bad-value", "fewer"),
        (PROVIDER + "model: «gpt-4o»\n", "dangling-reference", "{name: gpt-4o}"),
        (CI + "schedule: «0 24 * * *»\n", "bad-value", "minute, hour"),
        (CI + "schedule: «'@daily'»\n", "bad-value", "minute, hour"),
        (CI + "runner: «${{ vars.X }}»\n", "bad-value", "plain text"),
        (CI + "setup: [{run: «'echo ${{ secrets.X }}'»}]\n", "bad-value", "`secrets: [NAME]`"),
        (CI + "setup: [{uses: «a/b@v1»}]\n", "bad-value", "{a/b: {commit: COMMIT, version: v1}}"),
        (CI + "setup: [«{name: x}»]\n", "bad-value", "either"),
        (CI + "actions: {actions/checkout: {commit: «v7», version: v7}}\n", "bad-value", "40"),
        ("kind: Project\nlitellm: {config: «gatewright.yaml»}\n", "bad-value", "proxy"),
        (EVAL + "cases: «[]»\n", "empty-eval", "add a case"),
        (EVAL + "cases: «nowhere.jsonl»\n", "missing-file", "relative"),
        (EVAL + "cases: «../cases.jsonl»\n", "outside-repository", "move the file"),
        (EVAL + "cases: «/etc/passwd»\n", "outside-repository", "relative"),
        (EVAL + "cases: «agent.py»\n", "bad-value", ".jsonl"),
        (CASES + "splits: {smoke: «[]»}\n", "empty-split", "list case ids"),
        (CASES + "splits: {smoke: [a, «b»]}\n", "dangling-reference", "`a`"),
        (CASES + "splits: {smoke: {tags: [«tt»]}}\n", "dangling-reference", "`t`"),
        (CASES + "splits: {«full»: [a]}\n", "bad-value", "rename"),
        (CASES + "fields: {input: «inptu»}\n", "dangling-reference", "`input`?"),
        (AGENT + "timeout_seconds: «soon»\n", "wrong-type", "a number"),
        (AGENT + "timeout_seconds: «0»\n", "bad-value", "change it"),
        (AGENT + "timeout_seconds: «.nan»\n", "wrong-type", "a number"),
        (AGENT + "concurrency: «2.0»\n", "bad-value", "plain"),
        (AGENT + "tools: [{name: a, enabled: «yes»}]\n", "wrong-type", "`true` or `false`"),
        (AGENT + "tools: [a, {name: «a»}]\n", "duplicate-id", "keep one"),
        (AGENT + "prompts: {system: «agnt.py»}\n", "missing-file", "`agent.py`?"),
        (AGENT + "prompts: {system: «You are kind»}\n", "missing-file", "text:"),
        (AGENT + "files: [«data/*.json»]\n", "missing-file", "relative"),
        (AGENT + "«command»: [ls]\n", "unused-key", "adapter: command"),
        (AGENT + "secrets: [«GITHUB_X»]\n", "bad-value", "another name"),
        (AGENT + "env: {MY_TOKEN: «hunter22»}\n", "literal-secret", "revoke"),
        (AGENT + "env: {MY_TOKEN: «'${{ secrets.X }}'»}\n", "bad-value", "secrets: [MY_TOKEN]"),
        (AGENT.replace("agent:answer", "«agent:answr»"), "dangling-reference", "`answer`?"),
        (AGENT.replace("agent:answer", "«agnt:answer»"), "missing-file", "`agent:answer`?"),
        (AGENT.replace("agent:answer", "«agent.py:answer»"), "missing-file", "leave out `.py`"),
        (AGENT.replace("agent:answer", "«agent»"), "bad-value", "module:function"),
        (AGENT.replace("entrypoint", "«entrypont»"), "unknown-key", "`entrypoint`?"),
        (AGENT.replace("python", "«pyhton»"), "bad-value", "`python`?"),
        (AGENT.replace("Agent", "«agent»"), "bad-value", "`Agent`?"),
        (AGENT.replace("bot", "«'a b; $(c)'»"), "bad-value", "letters"),
        (AGENT + "---\n" + AGENT.replace("bot", "«BOT»"), "duplicate-id", "line 2"),
        (COMMAND + "command: «python agent.py»\n", "wrong-type", "[python, agent.py]"),
        (COMMAND + "command: [python, «tools/gone.py»]\n", "missing-file", "relative"),
        (COMMAND + "command: [run, --api-key, «hunter22»]\n", "literal-secret", "variable"),
        (PROVIDER + f"model: {{name: m, api_key_env: «{KEY}»}}\n", "literal-secret", "variable"),
        (PROVIDER + "model: {name: m, api_key: «hunter22»}\n", "literal-secret", "api_key_env"),
        (PROVIDER + "model: {name: m, base_url: «http://u:pw12@h/v1»}\n", "literal-secret", "name"),
        (PROVIDER + "model: {name: m, provider: «grok»}\n", "bad-value", "`groq`?"),
        (GATE + "target: «bots»\neval: suite\n", "dangling-reference", "`bot`?"),
        (GATE + "target: bot\neval: «nothing»\n", "dangling-reference", "`suite`"),
        (GATE + "target: bot\neval: suite\ntolerance: «5»\n", "bad-value", "write 0.05"),
        (GATE + "target: bot\neval: suite\nmust_pass_tags: [«u»]\n", "dangling-reference", "`t`"),
        (GATE + "target: bot\neval: suite\nprompt_variant: «v»\n", "dangling-reference", "declare"),
        ("kind: Project\nci: {gatewright: «gatewright==1.0»}\n", "bad-source", "no package index"),
        ("kind: Project\ninclude: [«more/*.yaml»]\n", "missing-file", "relative"),
        ("kind: Project\nruns_dir: «../runs»\n", "outside-repository", "into the repository"),
        ("kind: Project\n---\nkind: «Project»\n", "duplicate-id", "keep one"),
        (AGENT + "description: Use for«:» this\n", "syntax", "in quotes"),
        (AGENT + "description: «!secret x»\n", "syntax", "in quotes"),
    ],
)
def test_each_mistake_gives_one_diagnostic_at_its_place(project, manifest, code, hint):
    before, marked = re.fullmatch("(.*)«(.*)».*", manifest, re.DOTALL).groups()
    (diagnostic,) = diagnose(project, manifest.replace("«", "").replace("»", ""))
    location = diagnostic.location
    assert (diagnostic.code, diagnostic.severity) == (code, "error")
    assert location.line == before.count("\n") + 1
    assert location.column == len(before.rpartition("\n")[2]) + 1
    assert location.length == len(marked)
    assert hint in diagnostic.hint
