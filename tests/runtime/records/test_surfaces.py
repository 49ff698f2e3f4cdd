"""The fingerprints of files."""

import pytest

from gatewright.runtime.records.surfaces import content_fingerprint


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
