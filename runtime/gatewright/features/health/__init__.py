"""Tell whether a project is in order: `doctor`, `status` and `check`."""
