"""Run gates, and publish their verdicts."""
