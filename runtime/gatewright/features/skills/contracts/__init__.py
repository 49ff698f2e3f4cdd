"""Read the contracts of skills, agents and targets, and check their version bumps."""
