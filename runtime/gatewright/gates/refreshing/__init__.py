"""Recording a baseline, and replacing the committed one with it."""
