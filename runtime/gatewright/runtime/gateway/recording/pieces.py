"""The files in which recordings keep what they share."""

from pathlib import Path


def drop_unused_pieces(folder: Path) -> None:
    """Delete the pieces that no recording of an eval's folder refers to."""
