"""Run a framework's agent object as a Python agent.

`finding` picks the framework's module, which makes a driver as `base` describes it, and `serving`
answers the worker's requests with that driver.

All of this runs in the agent's worker and needs the standard library only. A framework is imported
inside the functions that use it, and those are called only once the agent has imported it.
"""
