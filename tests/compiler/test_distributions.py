"""Which installed packages another one needs."""

from gatewright.compiler.repository.distributions import with_requirements

REQUIREMENTS = {
    "My_Pack": ["web[Fast_Mode] (>=1.*)", "absent", "gatewright", "docs; extra == 'docs'"],
    "web": ["loop; extra == 'fast-mode'", "old; python_version < '3'", "my-pack"],
    "gatewright": ["docs"],
    "docs": [],
    "loop": [],
    "old": [],
}


def test_requirements_are_followed_with_the_extras_that_are_asked_for(project):
    for name, requirements in REQUIREMENTS.items():
        lines = [f"Name: {name}", *(f"Requires-Dist: {each}" for each in requirements)]
        project.write(f"{name}-1.dist-info/METADATA", "\n".join(lines))
    found = with_requirements(["my.pack"], [str(project.root)], left_out=["gatewright"])
    assert sorted(found) == ["loop", "my-pack", "old", "web"]
