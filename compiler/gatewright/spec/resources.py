"""Where the schemas and templates are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package; a checkout keeps them at its top level.
_DATA_ROOT = _PACKAGE if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent.parent

SCHEMAS = _DATA_ROOT / "schemas"
TEMPLATES = _DATA_ROOT / "templates"
