"""Keep trials independent when an agent caches its own answers. Start at `repeats`."""
