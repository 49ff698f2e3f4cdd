"""Bundles of runs."""

import pytest

from gatewright.runtime.records.bundles import is_bundle, pack_bundle, unpack_bundle
from gatewright.spec.diagnostics import BadInput


def test_a_bundle_holds_what_it_was_given(tmp_path):
    bundle = tmp_path / "bundle"
    bundle.write_bytes(pack_bundle({"run.json": b"stored", "cases.json": b"extra"}))
    (tmp_path / "run.json").write_text("stored")

    assert is_bundle(bundle)
    assert not is_bundle(tmp_path / "run.json")
    contents = {file.name: file.read_text() for file in unpack_bundle(bundle).iterdir()}
    assert contents == {"run.json": "stored", "cases.json": "extra"}


def test_a_bundle_that_was_cut_short_is_bad_input(tmp_path):
    whole = pack_bundle({"run.json": b"{}"})
    bundle = tmp_path / "bundle"
    bundle.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(BadInput, match="cannot read the bundle"):
        unpack_bundle(bundle)
