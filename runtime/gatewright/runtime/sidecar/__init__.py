"""Gatewright's own interpreter, at the service of code that runs in an agent's.

That code may not import Gatewright's libraries, which are absent there or of other versions. It
hands such work to `calling.call_gatewright`, as values that `portable` has made plain. `serving` is
the program of the sidecar, a process that lasts as long as the one that first needed it.
"""
