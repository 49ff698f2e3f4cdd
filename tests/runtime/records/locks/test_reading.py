"""The readers of locks, on files that uv, Poetry, npm and pnpm wrote.

The samples have other hosts than the tools wrote, and two files of each package.
"""

import json
import random
import re
from pathlib import Path

import pytest

from gatewright.compiler.plan import Install
from gatewright.runtime.locks.reading import read_lock

SAMPLES = Path(__file__).with_name("samples")
COMMIT = "948673e456d3a0544faeb3c424f24cc19ddd5383"
NAMES = {
    "uv.toml": "uv.lock",
    "uv-export.txt": "requirements.txt",
    "poetry.toml": "poetry.lock",
    "npm-1.json": "package-lock.json",
    "npm-2.json": "npm-shrinkwrap.json",
    "npm-3.json": "package-lock.json",
    "pnpm-6.yaml": "pnpm-lock.yaml",
    "pnpm-9.yaml": "pnpm-lock.yaml",
}


def sample(name):
    return (SAMPLES / f"{name}.sample").read_text()


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        file = tmp_path / NAMES.get(name, name)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        tool = "pip" if file.suffix == ".txt" else "other"
        return read_lock(Install(tool, "python", tmp_path, file, (), tmp_path), tmp_path)

    return read


@pytest.mark.parametrize(
    ("name", "count", "versions"),
    [
        ("uv.toml", 23, {"openai": "1.109.1", "jiter": "0.18.0, 0.21.0", "mylib": "0.3 (local)"}),
        ("uv-export.txt", 22, {"jiter": "0.18.0, 0.21.0", "gitpkg": "git 948673e456d3"}),
        ("poetry.toml", 8, {"requests": "2.34.2", "gitpkg": "1.0 (git 948673e456d3)"}),
        ("npm-1.json", 11, {"ms": "1.0.0, 2.0.0, 2.1.2", "gitpkg": "git 948673e456d3"}),
        ("npm-3.json", 10, {"@sindresorhus/is": "4.6.0", "gitpkg": "1.0.0 (git 948673e456d3)"}),
        ("pnpm-9.yaml", 11, {"use-sync-external-store": "1.2.0", "dirdep": "local"}),
    ],
)
def test_the_packages_of_real_locks_are_read(read, name, count, versions):
    lock = read(name, sample(name))
    assert len(lock.versions) == count
    assert versions.items() <= lock.versions.items()


@pytest.mark.parametrize(
    ("old", "new"), [("npm-2.json", "npm-3.json"), ("pnpm-6.yaml", "pnpm-9.yaml")]
)
def test_a_newer_format_is_no_change(read, old, new):
    assert read(old, sample(old)).fingerprint == read(new, sample(new)).fingerprint


def shuffled(name, text, draw):
    """Return the lock with its packages in another order, and with comments where it has any."""
    if name.endswith(".json"):

        def in_any_order(pairs):
            return dict(draw.sample(pairs, len(pairs)))

        return json.dumps(json.loads(text, object_pairs_hook=in_any_order))
    if name.endswith(".yaml"):
        return "# A comment\n" + text.replace("'", '"').replace("\n  ", "\n    ")
    start = r"(?m)^(?=\[\[package\]\])" if name.endswith(".toml") else r"(?m)^(?=[a-z])"
    first, *packages, last = re.split(start, text)
    return "# A comment\n".join([first, *draw.sample(packages, len(packages)), last])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(4))
def test_only_what_is_installed_counts(read, name, seed):
    draw = random.Random(seed)
    text = sample(name)
    original = read(name, text)

    same = shuffled(name, text, draw).replace("revision = 5", "revision = 2")
    same = re.sub(r"\w+\.example\.invalid", "ci:hunter2@mirror.example.invalid", same)
    same = same.replace('"0.1.0"', '"0.2.0"').replace("\n", draw.choice(["\n", "\r\n"]))
    mirrored = read(name, same.encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"])))
    assert mirrored.fingerprint == original.fingerprint
    assert mirrored.versions == original.versions

    package = draw.choice([each for each in original.packages if each.version])
    bumped = read(name, text.replace(package.version, "99.0.1"))
    assert bumped.fingerprint != original.fingerprint
    assert "99.0.1" in bumped.versions[package.name]
    if COMMIT in text:
        assert read(name, text.replace(COMMIT, "a" * 40)).fingerprint != original.fingerprint


@pytest.mark.parametrize("name", NAMES)
def test_a_lock_that_cannot_be_parsed_counts_by_its_bytes(read, name):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n"
    conflict = sample(name) + "<<<<<<< HEAD\n{}\n=======\n>>>>>>> main\n"
    locks = [read(name, text.replace("{}", mark)) for text in (pointer, conflict) for mark in "ab"]
    assert [lock.packages for lock in locks] == [None] * 4
    assert len({lock.fingerprint for lock in locks}) == 4


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_lock_always_has_a_fingerprint(read, name):
    draw = random.Random(name)
    text = sample(name)
    for _ in range(25):
        start = draw.randrange(len(text))
        noise = draw.choice(["", "\0", "null", "[]", "\n", '"', "1"])
        damaged = text[:start] + noise + text[start + draw.randrange(200) :]
        assert len(read(name, damaged).fingerprint) == 16


@pytest.mark.parametrize(
    ("line", "name", "version"),
    [
        ("Foo_Bar[x] == 1.0  # why", "foo-bar", "1.0"),
        ("foo>=1, <2 ; python_version > '3'", "foo", "<2,>=1"),
        ("foo", "foo", "*"),
        ("foo==1.0 \\\n  --hash=sha256:ab", "foo", "1.0"),
        ("foo @ git+https://me:hunter2@h.invalid/o/foo.git@v2", "foo", "git v2"),
        ("-e git+https://hunter2@h.invalid/o/r.git@main#egg=foo", "foo", "git main"),
        ("git+ssh://git@h.invalid/o/foo.git", "foo", "git"),
        ("git+https://me:a/hunter2@h.invalid/foo.git", "foo", "git"),
        ("git+https://${TOKEN}@h.invalid/o/foo.git@v1 ; os_name == 'nt'", "foo", "git v1"),
        ("https://h.invalid/hunter2/foo-1.2-py3-none-any.whl?key=hunter2", "foo", "1.2 (archive"),
        ("https://h.invalid/hunter2", "unnamed", "archive"),
        ("./wheels/foo_bar-2.0.tar.gz[x]", "foo-bar", "2.0 (archive"),
        ("-e libs/foo", "foo", "local"),
    ],
)
def test_each_kind_of_requirement_is_read_without_its_credentials(read, line, name, version):
    versions = read("requirements.txt", f"-i https://hunter2@h.invalid/simple\n{line}\n").versions
    assert list(versions) == [name]
    assert versions[name].startswith(version)
    assert "hunter2" not in versions[name]


@pytest.mark.parametrize("other", ["foo[x]==1", "foo==1; os_name == 'nt'", "foo==1\n--pre", ""])
def test_extras_markers_and_options_count(read, other):
    plain = read("requirements.txt", "foo==1")
    assert read("requirements.txt", other).fingerprint != plain.fingerprint


def test_includes_and_constraints_are_followed(read, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text("-r ../requirements.txt\n-c pins.txt\nopenai>=1\n")
    (tmp_path / "more/pins.txt").write_bytes("openai==1.109.1\r\n".encode("utf-16"))
    lock = read("requirements.txt", "--requirement=more/base.txt\n-r absent.txt\nsix==1\n")
    assert lock.versions == {"openai": "1.109.1", "six": "1"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pnpm-9.yaml", "        version: 2.0.0", "        version: 2.1.2"),
        ("npm-3.json", '"ws/a/node_modules/ms"', '"node_modules/debug/node_modules/ms"'),
    ],
)
def test_which_of_two_locked_versions_is_used_counts(read, name, old, new):
    before = read(name, sample(name))
    after = read(name, sample(name).replace(old, new))
    assert after.versions == before.versions
    assert after.fingerprint != before.fingerprint
