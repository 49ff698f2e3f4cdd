"""The schema of a tool's parameters, and the conversion of a model's arguments to their types.

Pydantic does both, and an agent's environment may lack it. `shapes` then describes the types as
data, and `mirrors` makes the same types anew in the sidecar, where pydantic is.
"""
