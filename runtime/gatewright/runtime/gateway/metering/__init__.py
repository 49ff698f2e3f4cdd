"""Count the tokens of each model call, price them, and keep a run within its budget."""
