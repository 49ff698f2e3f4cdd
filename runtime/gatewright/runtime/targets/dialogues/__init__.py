"""Dialogues, in which Gatewright plays the user of a conversation with the agent."""
