"""The code that runs inside a worker. It needs the standard library only."""
