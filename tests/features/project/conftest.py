"""Offers the `started` fixture to the tests of this folder."""

from generated_files import started  # noqa: F401
