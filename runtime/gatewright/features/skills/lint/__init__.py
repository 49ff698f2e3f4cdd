"""Check skills and agents from their files alone. `linting` applies every rule."""
