"""Run a framework's agent object as a Python agent. There is one module for each framework.

All of this runs in the agent's worker and needs the standard library only. A framework is imported
inside the functions that use it, and those are called only once the agent has imported it.
"""
