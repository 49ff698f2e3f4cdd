"""Confirming a drop: finding the old agent, and running it beside the new one."""
