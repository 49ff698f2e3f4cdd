"""The tasks of a task file, and the folders in which another harness keeps their runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.loading.case_files import read_task_file
from gatewright.compiler.problems import Place, Problems
from gatewright.spec.base import as_text
from gatewright.spec.diagnostics import Code


@dataclass(frozen=True)
class TaskIndex:
    """The ids of a task file. The tasks' input files and rubrics matter only to who runs them."""

    # Where each task is written, by its id.
    places: Mapping[str, Place]
    # The ids, by the other names that a harness may give to a task's folder.
    ids_by_alias: Mapping[str, str]

    @classmethod
    def read(cls, file: Path) -> "TaskIndex":
        """Read a task file, and raise BadInput unless each task has an id of its own."""
        problems = Problems()
        places: dict[str, Place] = {}
        ids_by_alias: dict[str, str] = {}
        for value, place in read_task_file(file, problems):
            task = value if isinstance(value, dict) else {}
            id = _id_of(task)
            if not id:
                problems.error(Code.MISSING_KEY, place, "the task has no `id`", "add one")
            elif id in places:
                message = f"another task has the id `{id}`"
                problems.error(Code.DUPLICATE_ID, place / "id", message, "rename one")
            else:
                places[id] = place
                ids_by_alias.update(dict.fromkeys(_aliases(task, id), id))
        problems.finish()
        return cls(places, ids_by_alias)

    def id_of_folder(self, name: str) -> str | None:
        """Return the id of the task whose runs a folder of this name holds, if there is one."""
        if name in self.places:
            return name
        return self.ids_by_alias.get(name)


def _id_of(task: Mapping[str, object]) -> str:
    """Return the task's id, or an empty text if it has none."""
    id = as_text(task.get("id"))
    return id.strip() if isinstance(id, str) else ""


def _aliases(task: Mapping[str, object], id: str) -> list[str]:
    names = (f"eval-{id}", task.get("name"), task.get("eval_name"))
    return [name for name in names if isinstance(name, str)]
