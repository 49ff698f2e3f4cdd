"""Pure comparisons of text, arguments, lists and dialogues, made the way a reader would."""
