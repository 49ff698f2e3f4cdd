"""What the `command` and `file` checks do in a workspace. Start at `workspaces/inspecting.py`."""
