"""Notice when the old agent runs the change's code. Both would then fall alike, and so pass.

Python and Node log what they load and connect to. For other programs, the agent's text must do.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.interpreter import is_environment
from gatewright.compiler.repository.paths import real_path
from gatewright.gates.confirming import services
from gatewright.gates.confirming.ignored_files import is_program
from gatewright.gates.confirming.installed_code import InstalledCode
from gatewright.gates.confirming.other_programs import OtherPrograms
from gatewright.gates.confirming.search import FoundAgent
from gatewright.gates.confirming.untraced import AgentText
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.dependencies.used_files import parse_log
from gatewright.runtime.hooks.gatewright_files import runs_hooks
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.environments.sharing import NODE_MODULES, folders_of

_READS = ("read", "update", "load", "pass")
_NOT_STARTED = "which Gatewright did not start, and which may run this change's code"


class SharedCodeGuard:
    """Looks for a way from one old agent to the change's code."""

    def __init__(
        self, plan: Plan, gate: Gate, old: FoundAgent, changed: set[Path], installed: InstalledCode
    ) -> None:
        """`changed` are the checkout's sources that differ from the old agent's commit."""
        self._plan = plan
        self._old = old
        self._changed = changed
        self._installed = installed
        self._declared = DeclaredFiles.of(WorkingTree(old.plan), old.target, gate.eval)
        self._others = OtherPrograms(plan, gate.target, changed)
        surfaces = read_surfaces(gate.target, plan.root, plan.repository).fingerprints
        # If the checkout is the old agent in all but name, there is nothing that could be shared.
        self.has_change = bool(changed) or surfaces != self._declared.surfaces.fingerprints
        self._log_offset = 0
        # The paths and the addresses in the log, by their use.
        self._logged: dict[str, set[str]] = defaultdict(set)
        self._text = AgentText(plan, self._declared, ())
        self._has_looked = False

    def check_manifest(self) -> None:
        """Raise NotRunnable for what is known before any trial."""
        if not self.has_change:
            return
        for service in services.declared_services(self._old.target):
            raise NotRunnable(f"it calls {service}, {_NOT_STARTED}; give it a `command`")

    def check_log(self, log: Path) -> None:
        """Raise NotRunnable if the trials that have written to the log may have shared code."""
        if not self.has_change:
            return
        has_new_entries = self._read_log(log)
        if has_new_entries or not self._has_looked:
            self._has_looked = True
            for reason in self._reasons():
                raise NotRunnable(reason)

    def _read_log(self, log: Path) -> bool:
        """Take in the new lines, and return whether any could change what was found so far."""
        with log.open("rb") as stream:
            stream.seek(self._log_offset)
            lines = stream.read().rpartition(b"\n")[0]
        self._log_offset += len(lines)
        has_new_entries = False
        for use, subject, _ in parse_log(lines):
            has_new_entries |= subject not in self._logged[use]
            if use == "pass" and subject not in self._logged[use]:
                passed = map(Path, {subject, *self._logged[use]})
                self._text = AgentText(self._plan, self._declared, set(filter(is_program, passed)))
            self._logged[use].add(subject)
        return has_new_entries

    def _reasons(self) -> Iterator[str]:
        commands = self._declared.commands
        are_traced = all(runs_hooks(each) or Path(each[0]).name == "node" for each in commands)
        has_untraced = bool(self._logged["spawn"]) or not are_traced
        own = self._paths("read", "load", "pass").union(self._text.sources if has_untraced else ())
        self._others.leave_out(map(self._in_checkout, own))
        for address in self._services(has_untraced):
            yield f"it calls a service at {address}, {_NOT_STARTED}; have the agent start it"
        if self._changed:
            yield from self._loaded_code()
            yield from self._missed_builds()
            yield from self._work_of_other_programs()
        if self._changed and has_untraced:
            yield from self._untraced_code()

    def _loaded_code(self) -> Iterator[str]:
        written = self._paths("write", "update")
        for path in sorted(self._paths(*_READS)):
            # A file that the agent also writes is a log or a memory, and none of the change's.
            if self._is_of_the_change(path) and (path not in written or is_program(path)):
                yield (
                    f"it uses this checkout's `{self._plan.name(path)}` in place of its own; "
                    "have it find that file by a relative path"
                )
        for path in sorted(self._paths("installed")):
            is_own_build = NODE_MODULES in path.parts and self._old.plan.repository in path.parents
            if path.exists() and not is_own_build:
                yield f"it loads `{path}`, which was installed from this checkout"

    def _missed_builds(self) -> Iterator[str]:
        """Yield the build output that the agent asked for and did not get, or make itself."""
        asked = self._paths(*_READS, "probe", "list")
        asked |= {folder for path in asked for folder in path.parents}
        for output, place in self._missing_builds():
            # An import looks for the source of a module that may be compiled.
            module = place.with_name(f"{place.name.partition('.')[0]}.py")
            was_asked_for = place in asked or (module in asked and not module.exists())
            # Node logs nothing of a script that it does not find.
            if was_asked_for or (self._logged["load"] and self._text.names(output)):
                yield self._needs_build(output)

    def _services(self, has_untraced: bool) -> Iterator[str]:
        logged = self._logged
        text = self._text.text
        # The declared model is called by the gateway. Its port may serve other things too.
        providers = services.proxy_hosts(self._old.target) | logged["model"]
        if logged["connect"]:
            others = services.others_than_own(logged["connect"], logged["listen"], text)
            for address in services.unknown_addresses(others, providers):
                if services.is_local(address) or any(self._others.listed_servers()):
                    yield address
        if has_untraced:
            named = services.named_addresses(text)
            yield from services.unknown_addresses(named, providers | self._model_hosts())

    def _model_hosts(self) -> set[str]:
        declared = services.model_hosts(self._old.target)
        return declared | self._logged["model"] | services.named_models(self._text.text)

    def _work_of_other_programs(self) -> Iterator[str]:
        name = self._plan.name
        for host in sorted(filter(services.is_local, self._model_hosts())):
            for server in self._others.model_servers():
                yield (
                    f"its model at {host} may be `{name(server)}`, which this change touches "
                    "and Gatewright did not start"
                )
        for builder, data in self._others.builders(self._text.text):
            if self._old.ignored_files.is_shared(data):
                yield (
                    f"it uses `{name(data)}`, which git ignores and which `{name(builder)}` may "
                    "have built from this change; commit it, or have the agent build it"
                )

    def _untraced_code(self) -> Iterator[str]:
        text = self._text
        for output, _ in self._missing_builds():
            if text.names(output):
                yield self._needs_build(output)
        for path in text.paths_into_checkout():
            if self._leads_to_the_change(path):
                yield f"it reaches `{path}` in this checkout; have it use a relative path"
        has_no_hooks = "python" in self._logged["spawn"] or text.starts_python_without_hooks
        if has_no_hooks and self._installed.is_importable:
            yield (
                "it starts Python without Gatewright's PYTHONPATH, and so may import this "
                "checkout's code, which is installed in its environment"
            )
        for name in self._linked_node_packages():
            if name in text.text:
                yield f"it uses the package `{name}`, which is installed from this checkout"
        for name in text.installed_programs():
            yield f"it runs the installed `{name}`, which may have been built from this change"
        if text.starts_a_container:
            yield "it runs a container, whose image may have been built from this change"

    def _paths(self, *uses: str) -> set[Path]:
        """Return where the paths with these uses really lead."""
        return {real_path(Path(path)) for use in uses for path in self._logged[use]}

    def _in_checkout(self, path: Path) -> Path:
        """Return the checkout's counterpart of a path in the old agent's copy."""
        return Path(os.path.normpath(self._plan.root / os.path.relpath(path, self._old.plan.root)))

    def _is_of_the_change(self, path: Path) -> bool:
        places = {path, *path.parents}
        return path in self._changed or not places.isdisjoint(self._old.ignored_files.withheld)

    def _leads_to_the_change(self, path: Path) -> bool:
        folders = [each for each in (path, *path.parents) if self._plan.repository in each.parents]
        if kinds.is_of_a_tool(self._plan.name(path)) or any(map(is_environment, folders)):
            return False
        others = self._changed | self._old.ignored_files.withheld
        holds_a_change = any(path in other.parents for other in others)
        # A program that is itself unchanged finds its other files beside it.
        return holds_a_change or self._is_of_the_change(path) or is_program(path)

    def _missing_builds(self) -> Iterator[tuple[Path, Path]]:
        """Yield each withheld path that the copy still lacks, and its place there."""
        ignored_files = self._old.ignored_files
        for output in sorted(ignored_files.withheld):
            place = ignored_files.in_copy(output)
            if not place.exists():
                yield output, place

    def _needs_build(self, output: Path) -> str:
        return (
            f"it needs `{self._plan.name(output)}`, which git ignores and which may have been "
            "built from this change; have the agent's command build it"
        )

    def _linked_node_packages(self) -> Iterator[str]:
        """Yield the repository's packages that some `node_modules` has from outside the copy."""
        if not self._installed.node_packages:
            return
        tree = self._old.plan.repository
        for folder in folders_of(tree):
            for name in self._installed.node_packages:
                package = folder / NODE_MODULES / name
                if package.exists() and not real_path(package).is_relative_to(tree):
                    yield name
