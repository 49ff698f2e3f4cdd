"""The folder in which one attempt works: its set-up, what the agent left there, and its end."""
