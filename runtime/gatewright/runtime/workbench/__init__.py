"""Run the agents and scorers of Agent Workbench unchanged."""
