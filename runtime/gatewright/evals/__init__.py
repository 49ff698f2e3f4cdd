"""Aids for those who write evals: their scorers, their judge, and their dialogues."""
