"""Bundles of runs, and the fingerprints of files."""

import pytest

from gatewright.runtime.records.bundles import is_bundle, pack_bundle, unpack_bundle
from gatewright.runtime.records.surfaces import content_fingerprint
from gatewright.spec.diagnostics import BadInput


def test_a_bundle_holds_the_folder_and_the_extra_files(tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    for name in ("run.json", "cases.json", ".gitignore"):
        (folder / name).write_text("stored")
    bundle = tmp_path / "bundle"
    bundle.write_bytes(pack_bundle(folder, {"cases.json": b"extra"}))

    assert is_bundle(bundle)
    assert not is_bundle(folder / "run.json")
    contents = {file.name: file.read_text() for file in unpack_bundle(bundle).iterdir()}
    assert contents == {"run.json": "stored", "cases.json": "extra"}


def test_a_bundle_that_was_cut_short_is_bad_input(tmp_path):
    whole = pack_bundle(tmp_path, {"run.json": b"{}"})
    bundle = tmp_path / "bundle"
    bundle.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(BadInput, match="cannot read the bundle"):
        unpack_bundle(bundle)


@pytest.mark.parametrize(
    ("name", "edited", "is_same"),
    [
        ("agent.py", "limit  =  1  # Enough.\n", True),
        ("agent.py", "limit = 2\n", False),
        ("agent.py", "limit = True\n", False),
        ("notes.txt", "limit  =  1\n", False),
    ],
)
def test_only_python_is_fingerprinted_by_its_meaning(tmp_path, name, edited, is_same):
    file = tmp_path / name
    file.write_text("limit = 1\n")
    before = content_fingerprint(file)
    file.write_text(edited)
    assert (content_fingerprint(file) == before) == is_same
