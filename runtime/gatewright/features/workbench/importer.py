"""Import an Agent Workbench project. Its agents and scorer files stay as they are."""

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path

from gatewright.compiler.drafts import Written, as_id, said
from gatewright.compiler.readers.json_reader import read_json_values
from gatewright.compiler.readers.source import Document, read_source
from gatewright.features.importing.carrying import Carrier, criterion, inner, items, mapping, text
from gatewright.features.workbench.import_agents import AgentReader
from gatewright.features.workbench.import_workflows import import_workflow
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

FOLDER = ".agent-workbench"
_SAME_RULES = ["min_average_score", "require_clean_benchmark", "max_regressed_cases"]
_SAME_RULES += ["min_passed_case_delta"]
_RULES_OF_SPREAD = ("min_stability_runs", "max_average_score_stddev")


class Workbench:
    def __init__(self, carrier: Carrier, home: Path) -> None:
        self._carrier, self._home, self._own = carrier, home, home / FOLDER
        self._path, self._agents = carrier.drafts.path, AgentReader(carrier, home)

    def carry(self) -> None:
        carrier = self._carrier
        config = next(self._documents("workbench.y*ml"), None)
        if config:
            carrier.leave_others(config, ("gates", "artifacts_dir", "env_files"))
            carrier.leave_others(
                inner(config, "gates"),
                (*_SAME_RULES, *_RULES_OF_SPREAD, "governance_critical_tags"),
            )
            names = (self._home / text(each.value) for each in items(inner(config, "env_files")))
            carrier.drafts.env_files += [self._path(file) for file in names]
        agents: dict[str, Written] = {}
        documents = self._documents("agents/*.y*ml")
        for document in sorted(documents, key=lambda d: _must_change(inner(d, "id").value)):
            if agent := self._agents.agent(document):
                agents[str(agent["id"])] = agent
                carrier.add("agents", document.place, agent)
        workloads = []
        for document in self._documents("workflows/*.*"):
            if workload := import_workflow(carrier, document, self._agents.ids):
                workloads.append(workload)
                carrier.add("agents", document.place, workload[0])
        # An agent that is only a step of a workflow cannot answer a case alone.
        members = {id for _, ids in workloads for id in ids}
        targets = {
            id: a
            for id, a in agents.items()
            if id not in members or a.get("tools") or a.get("prompts")
        }
        targets |= {str(workload["id"]): workload for workload, _ in workloads}
        briefs = {}
        for brief in self._documents("briefs/*.y*ml"):
            briefs[text(mapping(brief.value).get("id"))] = brief
            self._brief(brief)
        files = (self._own / "evals").glob("*.jsonl")
        for file in sorted(files, key=lambda each: (_must_change(each.stem), each)):
            self._eval(
                file, targets, briefs, mapping(inner(config, "gates").value) if config else {}
            )

    def _documents(self, pattern: str) -> Iterator[Document]:
        return filter(None, map(self._carrier.read, sorted(self._own.glob(pattern))))

    def _brief(self, brief: Document) -> None:
        written = mapping(brief.value)
        if not (target := self._agents.ids.get(text(written.get("agent_id")))):
            self._carrier.leave(brief.place, "this brief is left out: it names no agent here")
            return
        lists = {"desired_behaviors": "desired", "worse_signals": "worse_signals"}
        self._carrier.leave_others(brief, ("id", "agent_id", "goal", *lists))
        id = self._carrier.new_id("brief", text(written.get("id")) or target, brief.place / "id")
        manifest: Written = {"kind": "Brief", "id": id}
        manifest |= {"target": target, "goal": text(written.get("goal"))}
        manifest |= {new: [*map(text, as_list(written.get(old)))] for old, new in lists.items()}
        self._carrier.add("briefs", brief.place, manifest)

    def _eval(
        self,
        file: Path,
        targets: Mapping[str, Written],
        briefs: Mapping[str, Document],
        rules: Mapping[str, object],
    ) -> None:
        carrier, name = self._carrier, file.stem
        source = read_source(file, None, carrier.problems)
        rows = [*filter(None, read_json_values(source, carrier.problems))] if source else []
        suite, splits = (
            next(self._documents(f"evals/{glob.escape(name)}.{part}.y*ml"), None)
            for part in ("suite", "splits")
        )
        about, named = (mapping(each and each.value) for each in (suite, splits))
        if suite:
            carrier.leave_others(
                suite,
                (
                    "id",
                    "approval_status",
                    "score_weights",
                    "notes",
                    "brief_id",
                    "generated_case_count",
                ),
            )
        cases = [self._case(row) for row in rows]
        ids = [str(case.get("id")) for case in cases]
        kept = {
            key: [id for id in map(text, as_list(members)) if id in ids]
            for key, members in named.items()
        }
        for key, members in kept.items():
            if splits and (
                len(members) < len(as_list(named[key])) or (key == "full" and {*members} != {*ids})
            ):
                told = (
                    "`full` is every case here"
                    if key == "full"
                    else "ids that have no case are left out"
                )
                carrier.leave((splits.place / key).key_location, told, "check the split")
        scorer = self._own / "scorers" / f"{name}_default.py"
        if not scorer.is_file() and rows:
            carrier.leave(
                rows[0].place,
                f"there is no {scorer.name}, so the stock scorers judge",
                "add one if you need more",
            )
        brief = briefs.get(text(about.get("brief_id")))
        own = self._agents.ids.get(text(mapping(brief and brief.value).get("agent_id")))
        linked = {key: each for key, each in targets.items() if key == own} or targets
        tags = {text(tag) for case in cases for tag in as_list(case.get("tags"))}
        where = rows[0].place if rows else carrier.top_of(file)
        eval = carrier.new_id("eval", name, where)
        gates = [self._gate(eval, id, target, rules, tags) for id, target in linked.items()]
        carrier.add_eval(
            eval,
            cases,
            where,
            *gates,
            description=" ".join(map(text, as_list(about.get("notes")))),
            generated=about.get("approval_status") == "draft" or None,
            workbench={
                **said({"scorer": scorer.is_file() and self._path(scorer, "evals") or None}),
                "weights": about.get("score_weights") or {},
            },
            splits={key: members for key, members in kept.items() if members and key != "full"},
        )

    def _case(self, row: Document) -> Written:
        written = mapping(row.value)
        keys = "id", "input", "expected", "tags", "turns", "metadata"
        self._carrier.leave_others(row, (*keys, "rubric", "criteria", "media"))
        files = []
        for each in items(inner(row, "media")):
            if file := self._agents.file(mapping(each.value).get("path") or each.value):
                files.append(self._path(file, "evals"))
            else:
                self._carrier.leave(each.place, "only media that is a file here is carried over")
        rubric = [*map(criterion, as_list(written.get("rubric") or written.get("criteria")))]
        case = said({**{key: written.get(key) for key in keys}, "rubric": rubric, "files": files})
        if criteria := as_list(written.get("rubric") or written.get("criteria")):
            # Where its scorer file finds them.
            case["metadata"] = {**mapping(case.get("metadata")), "criteria": criteria}
        if turns := as_list(case.get("turns")):
            case["turns"] = [
                {key: mapping(turn).get(key) for key in ("role", "content")} for turn in turns
            ]
            for turn in items(inner(row, "turns")):
                self._carrier.leave_others(turn, ("role", "content"))
        return case | {"id": text(written.get("id")), "input": written.get("input", "")}

    def _gate(
        self, eval: str, id: str, target: Written, rules: Mapping[str, object], tags: set[str]
    ) -> Written:
        """Agent Workbench believes one run, unless it is asked for more."""
        spread = said(
            {key: rules.get(key) for key in _RULES_OF_SPREAD if rules.get(key) not in (1, None)}
        )
        critical = [
            tag for tag in as_list(rules.get("governance_critical_tags")) if text(tag) in tags
        ]
        return {
            "kind": "Gate",
            "id": self._carrier.new_id("gate", f"{eval}-{id}"),
            "target": id,
            "eval": eval,
            "deterministic": not spread and target.get("adapter") != "provider" or None,
            **{key: rules.get(key) for key in _SAME_RULES},
            **spread,
            "must_pass_tags": critical,
        }


def _must_change(id: object) -> bool:
    """These go last, so that none takes an id from what has it already."""
    return as_id(text(id)) != text(id)


def import_project(carrier: Carrier, path: Path) -> bool:
    """Import the Agent Workbench project at the path, and return whether there is one."""
    home = next((each for each in (path, *path.parents[:2]) if (each / FOLDER).is_dir()), None)
    if not (home and (path == home or FOLDER in path.parts)):
        return False
    if not home.is_relative_to(carrier.drafts.plan.repository):
        message = f"the agents of {home} are outside this repository, and must run where they are"
        hint = "run `gatewright import .` there"
        raise BadInput(Diagnostic(Code.OUTSIDE_REPOSITORY, message, hint))
    Workbench(carrier, home).carry()
    return True
