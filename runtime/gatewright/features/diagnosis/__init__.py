"""From a failed run to a fix: what broke, which surface is at fault, and what might mend it."""
