"""What `gatewright compile` reports, and the remedies that it names."""

from generated_files import GENERATED, WORKFLOW


def test_check_shows_the_diff_and_the_remedy_and_writes_nothing(started):
    started("compile", "--check", code=3)
    assert not (started.root / "noxfile.py").exists()
    started("compile")
    for name in GENERATED:
        started.write(name, started.read(name).replace("\n", "\r\n").encode())
    started("compile", "--check")
    started.edit("gatewright.yaml", "kind: Gate\nid: refunds", "kind: Gate\nid: returns")
    report = started("compile", "--check", code=3).out
    assert '-    "refunds",\n+    "returns",' in report
    assert "Run `gatewright compile`" in report


def test_a_bump_of_a_part_of_an_action_is_adopted(project):
    project("init")
    project("compile")
    project.edit(WORKFLOW, "55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0", f"{'1' * 40} # v7")
    project("compile", "--adopt-pins")
    assert f"actions/cache/save@{'1' * 40}" in project.read(WORKFLOW)


def test_a_bumped_pin_has_a_one_command_remedy(project):
    project("init")
    project("compile")
    before = project.read("gatewright.yaml")
    old = "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"
    new = f"{'1' * 40} # v8.0"
    project.edit(WORKFLOW, old, new)
    assert "--adopt-pins" in project("compile", "--check", code=3).out
    project("compile", "--adopt-pins")
    project("compile", "--check")
    for file in project.root.glob(".github/workflows/*"):
        assert new in file.read_text() and old not in file.read_text()
    added = f"  actions:\n    actions/checkout:\n      commit: '{'1' * 40}'\n      version: v8.0\n"
    assert project.read("gatewright.yaml").replace(added, "") == before
