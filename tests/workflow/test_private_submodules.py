"""A private submodule is checked out with a token that reads nothing else."""

from git_server import GitServer
from support import Project
from workflow.install_steps import FileServer, Job
from workflow.test_installs import AGENT, compile_with

TOKEN = "the-prompts-password"


def test_a_private_submodule_comes_with_its_files_in_lfs(project, tmp_path):
    with GitServer(tmp_path / "host") as host, FileServer(tmp_path / "index") as index:
        url = host.create("prompts", TOKEN)
        prompts = Project(tmp_path / "prompts")
        prompts.env |= host.logged_in()
        prompts.git("init", "-qb", "main")
        prompts.git("lfs", "install", "--local")
        prompts.write(".gitattributes", "*.md filter=lfs -text\n")
        prompts.write("system.md", "Be brief.")
        prompts.commit()
        prompts.git("push", "-q", url, "main")
        project.env |= host.logged_in()
        project.git("submodule", "-q", "add", url, "prompts")
        ci = {"git_hosts": {url.split("/")[2]: "PROMPTS_TOKEN"}}
        compile_with(project, ci, [AGENT | {"prompts": {"system": "prompts/system.md"}}])

        job = Job(project, index, secrets={"PROMPTS_TOKEN": TOKEN})
        assert job.passed, job.log
        assert (job.workspace / "prompts/system.md").read_text() == "Be brief."
        assert job.files_with(TOKEN) == []
        assert not Job(project, index).passed
