"""A list of used files is read whole, however its run was killed."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.dependencies.used_files import USED_FILES_NAME, FileEntry, UsedFiles


@settings(derandomize=True, deadline=None, max_examples=50)
@given(states=st.dictionaries(st.text(min_size=1), st.text(), min_size=1), cut=st.integers(2, 15))
def test_a_torn_line_loses_only_its_own_entry(tmp_path_factory, states, cut):
    folder = tmp_path_factory.mktemp("run")
    lines = [json.dumps(FileEntry("agent", "read", *entry)) + "\n" for entry in states.items()]
    (folder / USED_FILES_NAME).write_text("".join(lines)[:-cut])
    whole = list(states.items())[:-1]
    assert UsedFiles.read(folder).states == {
        ("agent", "read", name): state for name, state in whole
    }
