import pytest

from confining import needs_bubblewrap
from gates.old_agent.shop import define, excused_by, record, refusal

pytestmark = [needs_bubblewrap, pytest.mark.exhaustive]

# It fails every case if it sees any answers, or lacks the index that git ignores.
SCRIPT = """
    BROKEN=""
    read -r text
    for folder in . "$(dirname "$(readlink -f index.txt)")"; do
      for file in cases.jsonl baselines .git; do [ -e "$folder/$file" ] && BROKEN="$text"; done
    done
    if [ "$text" = "$BROKEN" ] || [ "$text" = "$FLIPPED" ]; then echo no; else cat index.txt; fi
"""


def define_script(project, sandbox):
    define(project, None, command=["sh", "run.sh"], sandbox=sandbox)
    project.write(".gitignore", "index.txt")
    project.write("index.txt", "yes")


def test_the_old_agent_sees_no_answers_in_its_copy_or_in_the_checkout(project):
    project.write("run.sh", SCRIPT)
    define_script(project, "bubblewrap")
    recorded = record(project)
    project.write("run.sh", project.read("run.sh") + "# Reworded.\n")
    assert excused_by(project) == recorded


def test_an_agent_that_had_no_sandbox_is_not_run_beside_a_confined_one(project):
    project.write("run.sh", SCRIPT.replace("cases.jsonl baselines .git", "nothing"))
    define_script(project, "none")
    record(project)
    define_script(project, "bubblewrap")
    project.edit("run.sh", 'BROKEN=""', 'BROKEN="1"')
    assert "was measured with no sandbox" in refusal(project)
