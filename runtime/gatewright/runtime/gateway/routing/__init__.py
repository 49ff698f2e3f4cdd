"""Decide where the calls of an agent's own client go, and with which key and headers.

`variables` lists the environment variables from which clients take a base URL. `routes` gives each
of them an `upstream`, which is where the client would have gone without Gatewright.
"""
