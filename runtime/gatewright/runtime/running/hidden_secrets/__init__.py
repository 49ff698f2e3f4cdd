"""Grade replayed and stored trials whose secrets were hidden. Start at `real_verdicts`."""
