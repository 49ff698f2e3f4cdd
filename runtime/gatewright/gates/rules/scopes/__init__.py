"""Which cases a statistical gate spends its trials on, and what stands in for the others."""
