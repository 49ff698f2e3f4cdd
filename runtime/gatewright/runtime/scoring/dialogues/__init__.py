"""The judging of a finished dialogue: what happened, whether it reached its goal, and its route."""
