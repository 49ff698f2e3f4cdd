"""Compare words, arguments and lists as a reader would."""
