"""Turn an agent of Agent Workbench into an Agent. Its code stays as it is."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.drafts import Written, said
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.carrying import Carrier, inner, items, mapping, text
from gatewright.spec.base import as_list
from gatewright.spec.providers import PRESETS
from gatewright.spec.secrets import may_name_a_secret, names_a_secret, secrets_in

_SURFACES = ("tools", "skills", "plugins", "mcps")
_PATHS = ("owned_paths", "owned_globs", "surface_paths")
_TOLD = ("instructions", "model", "metadata", "required_env", *_SURFACES, *_PATHS)
_TIMEOUT = 300


class AgentReader:
    def __init__(self, carrier: Carrier, home: Path) -> None:
        self._carrier, self._home, self._path = carrier, home, carrier.drafts.path
        # By its id there, the id here of each agent that was read.
        self.ids: dict[str, str] = {}

    def agent(self, agent: Document) -> Written | None:
        carrier, written = self._carrier, mapping(agent.value)
        carrier.leave_others(agent, ("id", "adapter", "prompts", "entrypoints", "runtime", *_TOLD))
        carrier.leave_others(inner(agent, "runtime"), ["env"])
        adapter = text(written.get("adapter")) or "command"
        entry = inner(inner(agent, "entrypoints"), adapter)
        how = (
            self._provider(agent, entry)
            if adapter == "provider"
            else self._own_code(agent, entry, adapter)
        )
        if how is None or not written.get("id"):
            carrier.leave(entry.place, "this agent is left out: it has no id, or no entry point")
            return None
        if (name := text(written["id"])) in self.ids:
            carrier.leave(agent.place / "id", "this agent is left out: another has its id")
            return None
        self.ids[name] = carrier.new_id("target", name, agent.place / "id")
        given = inner(inner(agent, "runtime"), "env")
        env = mapping(self._without_secrets(given))
        needed = [*map(text, as_list(written.get("required_env")))]
        secrets = {*filter(may_name_a_secret, needed), *(mapping(given.value).keys() - env.keys())}
        return {
            "kind": "Agent",
            "id": self.ids[name],
            "adapter": adapter,
            "prompts": {k: self._prompt(v) for k, v in mapping(written.get("prompts")).items()},
            **{key: [*map(self._surface, items(inner(agent, key)))] for key in _SURFACES},
            "files": [*self._files(agent)],
            "env": env,
            # Only secrets are hidden, and handed to the workflow.
            "secrets": sorted(secrets),
            "required_env": [name for name in needed if name not in secrets],
            **how,
        }

    def _surface(self, surface: Document) -> object:
        written = mapping(surface.value)
        name = text(written.get("name") or surface.value)
        return name if written.get("enabled", True) else {"name": name, "enabled": False}

    def file(self, written: object) -> Path | None:
        name = text(written)
        return (
            self._home / name
            if len(name) < 200 and name.isprintable() and (self._home / name).is_file()
            else None
        )

    def _prompt(self, written: object) -> object:
        return (
            self._path(file, "agents") if (file := self.file(written)) else {"text": text(written)}
        )

    def _files(self, agent: Document) -> Iterator[str]:
        for key in _PATHS:
            value, place = inner(agent, key)
            names = (
                [n for v in value.values() for n in as_list(v)]
                if isinstance(value, dict)
                else as_list(value)
            )
            for name in map(text, names):
                if self._has_match(name):
                    yield self._path(self._home / name, "agents")
                else:
                    self._carrier.leave(
                        place, f"`{name}` names no files to watch", "add it to `files` later"
                    )

    def _has_match(self, pattern: str) -> bool:
        """The whole project is no match, since it would hold the baselines too."""
        with suppress(ValueError, NotImplementedError, OSError):
            return bool(Path(pattern).parts) and any(self._home.glob(pattern))
        return False

    def _without_secrets(self, written: Document, name: str = "") -> object:
        value = written.value
        if isinstance(value, dict):
            pairs = ((key, self._without_secrets(inner(written, key), key)) for key in value)
            return {key: each for key, each in pairs if each is not None}
        if isinstance(value, list):
            return [self._without_secrets(each, name) for each in items(written)]
        found = secrets_in(text(value)) or [text(value)] * names_a_secret(name)
        for secret in filter(None, found):
            self._carrier.problems.hide(secret)
            hint = "keep it in a variable that `secrets` names"
            self._carrier.leave(written.place, f"the secret in `{name}` is not copied", hint)
        return None if found else value

    def _own_code(self, agent: Document, entry: Document, adapter: str) -> Written | None:
        keys = mapping(entry.value)
        self._carrier.leave_others(entry, ("callable", "argv", "shell", "cwd", "timeout_seconds"))
        given = (
            keys.get("callable")
            or keys.get("argv")
            or keys.get("shell")
            or (not keys and entry.value)
        )
        if not given or adapter not in ("python", "command"):
            return None
        command = given if isinstance(given, list) else ["sh", "-c", given]
        places = {"root": self._path(self._home), "cwd": keys.get("cwd")}
        spec = said({key: self._without_secrets(inner(agent, key), key) for key in _TOLD})
        return {
            **({"entrypoint": given} if adapter == "python" else {"command": command}),
            "timeout_seconds": keys.get("timeout_seconds", _TIMEOUT),
            "workbench": {**{k: v for k, v in said(places).items() if v != "."}, "spec": spec},
        }

    def _provider(self, agent: Document, entry: Document) -> Written | None:
        written, keys = mapping(agent.value), mapping(entry.value)
        carried = [
            "provider",
            "base_url",
            "api_key_var",
            "api_key_env",
            "timeout_seconds",
            "extra_body",
        ]
        self._carrier.leave_others(
            entry, [*carried, "system_prompt_key", "include_instructions", "user_prompt_template"]
        )
        model = mapping(written.get("model"))
        vendor, name = "", text(model.get("name") if model else written.get("model"))
        if not model and ":" in name:
            vendor, name = name.split(":", 1)
        self._carrier.leave_others(
            inner(agent, "model"), ("name", "provider", "temperature", "max_tokens")
        )
        vendor = text(keys.get("provider") or model.get("provider")) or vendor
        if not name:
            return None
        settings = {
            "name": name.removeprefix(f"{vendor}/"),
            "provider": vendor if vendor in PRESETS else None,
            "base_url": keys.get("base_url"),
            "api_key_env": keys.get("api_key_var") or keys.get("api_key_env"),
            **{key: model.get(key) for key in ("temperature", "max_tokens")},
            "parameters": keys.get("extra_body"),
        }
        prompts = dict(mapping(written.get("prompts")))
        system = prompts.pop(text(keys.get("system_prompt_key")) or "system", None)
        for key in prompts:
            self._carrier.leave(
                agent.place / "prompts" / key,
                f"the prompt `{key}` is not sent",
                "join it to `system`",
            )
        told = "\n".join(map(text, as_list(written.get("instructions"))))
        if system and told and keys.get("include_instructions") is not False:
            self._carrier.leave(
                agent.place / "instructions", "`instructions` are not sent", "join them to `system`"
            )
        for each in (each for key in _SURFACES[1:] for each in items(inner(agent, key))):
            self._carrier.leave_others(each, ("name", "enabled"))
        if written.get("metadata"):
            self._carrier.leave(agent.place / "metadata", "`metadata` is not carried over")
        user = text(keys.get("user_prompt_template"))
        own = {
            "system": self._prompt(system) if system else told and {"text": told},
            "user": user and {"text": user},
        }
        return {
            "model": said(settings),
            "prompts": said(own),
            "tools": [*map(self._tool, items(inner(agent, "tools")))],
            "timeout_seconds": keys.get("timeout_seconds"),
        }

    def _tool(self, tool: Document) -> object:
        """As the model is told of it."""
        self._carrier.leave_others(tool, ("name", "enabled", "description", "parameters"))
        told = said({key: mapping(tool.value).get(key) for key in ("description", "parameters")})
        named = self._surface(tool)
        return {**(mapping(named) or {"name": named}), **told} if told else named
