"""The repository's Python code, as a graph of top-level names and the names that each uses."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gatewright.features.learning.graphs import nearest_starts, reachable
from gatewright.features.learning.libraries import calls_models, package_of
from gatewright.features.learning.python_code.imports import ImportLayout
from gatewright.features.learning.python_code.namespaces import Namespace, TopLevelName
from gatewright.features.learning.python_code.scanning import ModuleScan
from gatewright.features.learning.python_code.syntax import Parts, dotted_name

# Re-exports are followed this far, which also ends a circle of them.
_MOST_HOPS = 30
# A module with more imports of `*` than this gets one table of all their names.
_FEW_STAR_IMPORTS = 8


@dataclass(frozen=True)
class Reference:
    """What a dotted name stands for: a definition of the repository, or a library's name."""

    definition: TopLevelName | None = None
    # The attributes that are taken of the definition.
    attributes: Parts = ()
    library_name: str = ""


class Program:
    """Follows names from module to module. It reads a module's names when they are first needed."""

    def __init__(self, root: Path, scans: Mapping[Path, ModuleScan]) -> None:
        self.scans = scans
        self.layout = ImportLayout(root, scans)
        self._imports: dict[Path, list[Path]] = {}
        self._importers: dict[Path, list[Path]] = defaultdict(list)
        self._libraries: dict[Path, set[str]] = defaultdict(set)
        # The folder that a file needs on Python's path, for the files that need one.
        self._needed_bases: dict[Path, Parts] = {}
        for file in scans:
            self._link_imports(file, is_in_src=file.parent == root / "src")
        # The nearest of those files among all that a file imports.
        self._nearest_with_base = nearest_starts(self._needed_bases, self._importers.__getitem__)

        self._namespaces: dict[Path, Namespace] = {}
        self._exports: dict[Path, dict[str, Path]] = {}
        self._references: dict[TopLevelName, list[Reference]] = {}

    def libraries(self, file: Path) -> set[str]:
        """Return the packages from outside the repository that the file imports itself."""
        return self._libraries[file]

    def imported_by(self, files: Iterable[Path]) -> list[Path]:
        """Return the files and all that they import, however indirectly."""
        return reachable(files, self._imports.__getitem__)

    def importing(self, files: Iterable[Path]) -> set[Path]:
        """Return the files and all that import them, however indirectly."""
        return set(reachable(files, self._importers.__getitem__))

    def importing_library(self, is_wanted: Callable[[str], bool]) -> set[Path]:
        """Return the files that import a wanted package, however indirectly."""
        direct = [file for file in self.scans if any(map(is_wanted, self._libraries[file]))]
        return self.importing(direct)

    def import_folder(self, file: Path) -> Path:
        """Return the folder from which the file, and all that it imports, can be imported."""
        file_with_base = self._nearest_with_base.get(file)
        needed_base = self._needed_bases[file_with_base] if file_with_base else None
        return self.layout.import_folder(file, needed_base)

    def namespace(self, file: Path) -> Namespace:
        """Return the top-level names of a module."""
        if file not in self._namespaces:
            self._namespaces[file] = Namespace(file, self.scans[file].imports)
        return self._namespaces[file]

    def definitions_in(self, files: Iterable[Path]) -> list[TopLevelName]:
        """Return all that the files define at their top level."""
        definitions: list[TopLevelName] = []
        for file in files:
            definitions += self.namespace(file).definitions.values()
        return definitions

    def resolve(self, name: Parts, file: Path) -> Reference:
        """Return what a dotted name stands for at the top level of the file."""
        for _ in range(_MOST_HOPS):
            first = name[0]
            attributes = name[1:]
            file = self._module_binding(first, file)
            namespace = self.namespace(file)
            if first in namespace.definitions:
                return Reference(namespace.definitions[first], attributes)
            if first not in namespace.imports:
                break
            imported = namespace.imports[first]
            module = self.layout.locate(imported, file, attributes)
            if module is None:
                if imported.level:
                    break
                return Reference(library_name=".".join(imported.parts + attributes))
            file = module.file
            name = self._name_within(file, module.attributes)
        return Reference()

    def resolve_in(self, node: ast.AST, owner: TopLevelName) -> Reference:
        """Return what an expression in a definition's code names, unless that is local to it."""
        name = dotted_name(node)
        if not name or name[0] in owner.locals:
            return Reference()
        return self.resolve(name, owner.file)

    def references(self, definition: TopLevelName) -> list[Reference]:
        """Return all that the definition's code names."""
        if definition not in self._references:
            names = _global_names(definition)
            self._references[definition] = [self.resolve(name, definition.file) for name in names]
        return self._references[definition]

    def uses(self, definition: TopLevelName) -> Iterator[TopLevelName]:
        """Yield the definitions of the repository that the definition's code names."""
        for reference in self.references(definition):
            if reference.definition:
                yield reference.definition

    def uses_model_library(self, definition: TopLevelName) -> bool:
        """Tell whether the definition's own code names a model's client or a framework."""
        references = self.references(definition)
        return any(calls_models(package_of(reference.library_name)) for reference in references)

    def _link_imports(self, file: Path, is_in_src: bool) -> None:
        """Record which files and libraries the file imports."""
        imported_files = self.layout.packages_around(file)
        for name in self.scans[file].imports:
            module = self.layout.locate(name, file)
            if module is None:
                if name.package:
                    self._libraries[file].add(name.package)
                continue
            imported_files.append(module.file)
            if module.base:
                self._needed_bases[file] = module.base
            needs_src_as_package = is_in_src if name.level else name.parts[0] == "src"
            if needs_src_as_package:
                self.layout.src_is_package = True
        self._imports[file] = list(dict.fromkeys(imported_files))
        for imported_file in self._imports[file]:
            self._importers[imported_file].append(file)

    def _name_within(self, module: Path, attributes: Parts) -> Parts:
        """Return the name to look up in a module that an import has led to.

        A package often hides its module `graph` behind that module's own `graph`.
        """
        if attributes:
            binding_module = self._module_binding(attributes[0], module)
            if self.namespace(binding_module).binds(attributes[0]):
                return attributes
        return (module.stem, *attributes)

    def _module_binding(self, name: str, file: Path) -> Path:
        """Return the module that binds the name: the file itself, or one that it imports whole."""
        namespace = self.namespace(file)
        if namespace.binds(name):
            return file
        # Modules share the table of a package's names, and a package searches one of its own.
        if len(namespace.star_imports) > _FEW_STAR_IMPORTS:
            sources = [file]
        else:
            sources = self._star_imported(file)
        for source in sources:
            exports = self._exports_of(source)
            if name in exports:
                return exports[name]
        return file

    def _exports_of(self, file: Path) -> dict[str, Path]:
        """Map each name that importing `*` from the file gives to the nearest module with it."""
        if file not in self._exports:
            exports: dict[str, Path] = {}
            for module in reachable([file], self._star_imported):
                namespace = self.namespace(module)
                for name in (*namespace.definitions, *namespace.imports):
                    exports.setdefault(name, module)
            self._exports[file] = exports
        return self._exports[file]

    def _star_imported(self, file: Path) -> list[Path]:
        modules = (self.layout.locate(name, file) for name in self.namespace(file).star_imports)
        return [module.file for module in modules if module]


def _global_names(definition: TopLevelName) -> list[Parts]:
    """Return each whole dotted name in the definition's code that is not local to it, once."""
    inner_nodes = {node.value for node in definition.nodes if isinstance(node, ast.Attribute)}
    names = []
    for node in definition.nodes:
        if isinstance(node, ast.Name | ast.Attribute) and node not in inner_nodes:
            name = dotted_name(node)
            if name and name[0] not in definition.locals:
                names.append(name)
    return list(dict.fromkeys(names))
