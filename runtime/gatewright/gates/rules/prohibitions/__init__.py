"""Forbidden tools, steps and terms, which are judged apart from the scores."""
