"""Experiments, which run several arms of a target and compare each with a control."""
