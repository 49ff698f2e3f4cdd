"""Check that a project can run on this machine."""

import os
import shutil
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import replace
from http.client import HTTPException
from typing import Literal

from gatewright.compiler.plan import Endpoint, Plan
from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.features.health.status import statuses
from gatewright.runtime.gateway.agent_environment import agent_environment
from gatewright.runtime.gateway.routes import routes_of
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.running.preflight import why_not_importable
from gatewright.runtime.setup.environment import load_env_files, own_variables
from gatewright.runtime.setup.readiness import why_unready
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget
from gatewright.spec.providers import PRESETS

State = Literal["pass", "warning", "fail"]
_REQUEST_SECONDS = 10

# What an agent's own client reads.
_OWN_KEY, _OWN_URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"


class Examination(Record):
    subject: str
    state: State
    message: str


def examine_setup(plan: Plan, is_offline: bool) -> list[Examination]:
    load_env_files(plan.env_files)
    hide = Redactor(plan).text
    found = dict.fromkeys([*_targets(plan, is_offline), *_files(plan)])
    return [
        Examination(subject=subject, state=state, message=hide(told))
        for subject, state, told in found
    ]


def _targets(plan: Plan, is_offline: bool) -> Iterator[tuple[str, State, str]]:
    if not plan.targets:
        yield "targets", "fail", "there is none; `gatewright learn` drafts one"
    used = [
        (g.rules.mode, t)
        for g in plan.gates.values()
        for t in (*g.target.parts, g.eval.judge, g.eval.user)
        if t
    ]
    helpers = [each for eval in plan.evals.values() for each in (eval.judge, eval.user)]
    reached: dict[tuple[str, str | None], str | None] = {}
    for target in filter(None, [*plan.targets.values(), *helpers, plan.writer]):
        modes = {mode for mode, each in used if each.id == target.id} or {
            target.settings.default_mode
        }
        # What is never run live can do without.
        lacking: State = "fail" if "live" in modes else "warning"
        setup = RunSetup(
            target, plan.root, "live", plan.root, False, Budget(), plan.secrets, plan.env_files
        )
        if unready := why_unready(setup):
            yield f"{target.id}: variables", lacking, unready
        elif target.secrets or target.required_env:
            yield f"{target.id}: variables", "pass", "all are set"
        yield from _entry_point(replace(setup, mode="stub") if unready else setup)
        endpoint = target.endpoint
        if endpoint is None and _OWN_KEY in target.secrets:
            url = _own_url(setup)
            endpoint = Endpoint(url, _OWN_KEY, {})
            if os.getenv(_OWN_URL) and _OWN_URL not in target.settings.env:
                told = (
                    f"CI gets the key but not {_OWN_URL}, so it would call OpenAI; set it in `env`"
                )
                yield f"{target.id}: variables", "warning", told
        if endpoint and not (unready or is_offline):
            if (key := (endpoint.base_url, endpoint.api_key_env)) not in reached:
                reached[key] = _why_unreachable(endpoint)
            told = reached[key] or "it answers"
            yield (
                f"{target.id}: endpoint",
                lacking if reached[key] else "pass",
                f"{endpoint.base_url}: {told}",
            )


def _own_url(setup: RunSetup) -> str:
    """Return where the calls of the agent's own OpenAI client go."""
    routes = routes_of(setup, own_variables(setup))
    urls = (route.upstream.base_url for route in routes if route.provider == "openai")
    return next(urls, PRESETS["openai"].base_url)


def _entry_point(setup: RunSetup) -> Iterator[tuple[str, State, str]]:
    target, subject = setup.target, f"{setup.target.id}: entry point"
    if command := target.settings.command:
        path = agent_environment(setup)["PATH"]
        if shutil.which(command[0], path=path) or shutil.which(setup.root / command[0]):
            yield subject, "pass", f"`{command[0]}` is found"
        else:
            yield subject, "fail", f"there is no program `{command[0]}`"
    for entrypoint in filter(
        None, [target.settings.entrypoint, *(t.entrypoint for t in target.enabled("tool"))]
    ):
        error = why_not_importable(setup, entrypoint)
        fault = None if error is None else f"does not import: {error}"
        yield subject, "fail" if fault else "pass", f"`{entrypoint}` {fault or 'imports'}"


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """The key would go along."""


def _why_unreachable(endpoint: Endpoint) -> str | None:
    """Listing the models costs nothing."""
    key = os.getenv(endpoint.api_key_env or "", "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    request = urllib.request.Request(f"{endpoint.base_url.rstrip('/')}/models", headers=headers)
    try:
        urllib.request.build_opener(_NoRedirect).open(request, timeout=_REQUEST_SECONDS).close()
    except urllib.error.HTTPError as error:
        if error.code in (401, 403):
            return f"it refuses the key ({error.code})"
        return f"it answers {error.code}" if error.code in (500, 502, 503, 504) else None
    except (OSError, HTTPException, ValueError) as error:
        return f"it cannot be reached: {getattr(error, 'reason', error)}"
    return None


def _files(plan: Plan) -> Iterator[tuple[str, State, str]]:
    if pending_changes(plan):
        yield "generated files", "fail", "they are absent or stale; run `gatewright compile`"
    elif plan.has_check:
        yield "generated files", "pass", "they are up to date"
    for each in plan.ci.warnings if plan.has_check else ():
        yield "workflow", "warning", each.message
    if not plan.gates:
        yield "gates", "warning", "there is none; `gatewright brief start` leads to one"
    for status in statuses(plan, [*plan.gates.values()], plan.runs_dir):
        is_sound = status.baseline in ("current", "drifted") and not status.unapproved
        told = status.unapproved or f"it is {status.baseline}"
        advice = "" if is_sound or status.unapproved else f"; run `{status.next_step}`"
        yield f"{status.id}: baseline", "pass" if is_sound else "fail", told + advice
