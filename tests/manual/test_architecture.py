"""The architecture page names files and functions that exist."""

import re

from support import CHECKOUT

PAGE = (CHECKOUT / "docs/architecture.md").read_text(encoding="utf-8")
PACKAGES = [CHECKOUT / half / "gatewright" for half in ("compiler", "runtime")]


def find(path):
    return next((package / path for package in PACKAGES if (package / path).exists()), None)


def test_every_path_exists():
    paths = re.findall(r"`(\w+(?:/[\w.]+)+)`", PAGE)
    assert len(paths) > 30
    assert [path for path in paths if find(path) is None] == []


def test_every_name_is_defined_in_the_file_beside_it():
    placed = re.findall(r"`([\w.]+)`(?: in| \||, [^|`\n]+ \|) `([\w/]+\.py)`", PAGE)
    assert len(placed) > 20
    for name, path in placed:
        source = find(path).read_text(encoding="utf-8")
        for part in name.split("."):
            assert re.search(rf"(?m)(def|class) {part}\b|^{part} =", source), (name, path)
