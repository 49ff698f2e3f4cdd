"""Semantic versions, and the bumps between them."""

import re
from dataclasses import dataclass
from typing import Literal, Self

Bump = Literal["none", "minor", "major"]
# A larger bump has a larger size. A patch promises nothing, so it counts as none.
BUMP_SIZES: dict[Bump, int] = {"none": 0, "minor": 1, "major": 2}

_VERSION = re.compile(r"[vV]?(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?(?:[-+][\w.+-]*)?")


@dataclass(frozen=True, order=True)
class Version:
    """A version. These are ordered, with a pre-release before its release."""

    major: int
    minor: int
    patch: int
    is_release: bool = True

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read a text such as `1.2.3`, `v1.2` or `2.0.0-rc.1`. Return None for any other."""
        match = _VERSION.fullmatch(text)
        if match is None:
            return None
        major, minor, patch = (int(number or 0) for number in match.groups())
        without_build = text.partition("+")[0]
        return cls(major, minor, patch, is_release="-" not in without_build)

    def bump_to(self, new: "Version") -> Bump:
        """Return the bump that leads from this version to the new one."""
        if new.major > self.major:
            return "major"
        if (new.major, new.minor) > (self.major, self.minor):
            return "minor"
        return "none"

    def bumped(self, bump: Bump) -> str:
        """Return the lowest version that has this bump, as one would write it."""
        if bump == "major":
            return f"{self.major + 1}.0.0"
        if bump == "minor":
            return f"{self.major}.{self.minor + 1}.0"
        return f"{self.major}.{self.minor}.{self.patch}"
