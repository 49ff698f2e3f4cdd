"""Floors and ceilings: which a gate has, how their figures are estimated, and when they hold."""
