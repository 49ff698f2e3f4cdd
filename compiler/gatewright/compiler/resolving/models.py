"""The resolving of a `model`, through the Project's aliases, into an endpoint."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Endpoint, ModelAliases, ResolvedModel
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.diagnostics import Code, Diagnostic, suggest
from gatewright.spec.models import LiteLlm, ModelSettings
from gatewright.spec.project import ProjectManifest

if TYPE_CHECKING:
    from gatewright.compiler.resolving.litellm import ModelGroup


class ModelResolver:
    """The Project's aliases, from its `models` and its LiteLLM file, and the way to use them."""

    def __init__(self, project: Declared[ProjectManifest] | None) -> None:
        self._project = project
        self._declared = project.manifest.models if project else {}
        self._groups: dict[str, ModelGroup] = {}
        # If some aliases could not be read, an unknown name may be one of those.
        self._knows_every_alias = True
        if project:
            self._read_aliases(project)

    def resolve(
        self, written: str | ModelSettings | None, place: Place, paths: Paths
    ) -> ResolvedModel | None:
        """Return the model that a manifest gives. Its settings win over those of its alias."""
        if written is None:
            return None
        problems = paths.problems
        settings = ModelSettings(name=written) if isinstance(written, str) else written
        _check_connection(settings, place, problems)

        alias = self._declared.get(settings.name)
        deployments = None
        group = self._groups.get(settings.name)
        if group:
            alias = group.model(place, problems)
            deployments = group.deployments
            paths.named.update(group.sources)
            if alias:
                _check_connection(alias, place, problems)
        elif alias is None and isinstance(written, str) and self._knows_every_alias:
            self._report_unknown_alias(written, place, problems)

        if alias:
            settings = _merge(alias, settings)
        return ResolvedModel(settings, Endpoint.of(settings, deployments))

    def aliases(self) -> ModelAliases:
        """Return every alias resolved, for the Plan. No problem is reported for an unused one."""
        models: dict[str, ResolvedModel] = {}
        unusable: dict[str, tuple[Diagnostic, ...]] = {}
        # Nothing can name an alias whose name is empty.
        for name in filter(None, self._names()):
            assert self._project
            paths = replace(self._project.paths, problems=Problems(), named=set())
            model = self.resolve(name, self._project.place / "litellm", paths)
            errors = paths.problems.ordered()
            if errors:
                unusable[name] = errors
            elif model:
                models[name] = model
        keys = [model.api_key_env for model in self._declared.values() if model.api_key_env]
        return ModelAliases(models, unusable, frozenset(keys))

    def _names(self) -> list[str]:
        return [*self._declared, *self._groups]

    def _read_aliases(self, project: Declared[ProjectManifest]) -> None:
        place = project.place
        problems = project.paths.problems
        for name, model in self._declared.items():
            _check_connection(model, place / "models" / name, problems)

        litellm = project.manifest.litellm
        if litellm:
            from gatewright.compiler.resolving.litellm import read_groups

            _check_connection(litellm, place / "litellm", problems)
            groups = read_groups(litellm, place / "litellm" / "config", project.paths)
            if groups is None:
                self._knows_every_alias = False
            else:
                self._groups = groups
        if any(problems.explains_part_of(place / key) for key in ("models", "litellm")):
            self._knows_every_alias = False

        for name in self._declared.keys() & self._groups.keys():
            key = (place / "models" / name).key_location
            message = f"the LiteLLM file declares `{name}` too"
            problems.error(Code.DUPLICATE_ID, key, message, "keep one")

    def _report_unknown_alias(self, name: str, place: Place, problems: Problems) -> None:
        known = self._names()
        if known:
            hint = suggest(name, known)
        else:
            hint = f"declare it under the Project's `models`, or write `{{name: {name}}}`"
        problems.error(Code.DANGLING_REFERENCE, place, f"there is no model alias `{name}`", hint)


def is_url(text: str) -> bool:
    """Return whether the text has a host and a port that a client could connect to."""
    try:
        parts = urlsplit(text)
        host = (parts.hostname or "").encode("idna").decode()
        return bool(re.fullmatch(r"[\w.:-]+", host)) and parts.port != 0 and text.isprintable()
    except ValueError:
        return False


def _merge(alias: ModelSettings, written: ModelSettings) -> ModelSettings:
    """Return the alias, with each setting that was written beside its name in place of its own."""
    changes: dict[str, object] = {}
    if written.base_url or written.provider:
        # The alias's key must not go to another endpoint.
        changes = {"base_url": None, "provider": None, "api_key_env": None}
    for key in written.model_fields_set - {"name"}:
        changes[key] = getattr(written, key)
    changes["parameters"] = alias.parameters | written.parameters
    return alias.model_copy(update=changes)


def _check_connection(model: ModelSettings | LiteLlm, place: Place, problems: Problems) -> None:
    if model.base_url and not is_url(model.base_url):
        hint = "write a host, and a port in digits: `http://127.0.0.1:8080/v1`"
        problems.error(Code.BAD_VALUE, place / "base_url", "this is no URL", hint)
    if model.api_key_env:
        check_secret_name(model.api_key_env, place / "api_key_env", problems)
