"""Import Agent Workbench projects, and run their agents and scorers unchanged."""
