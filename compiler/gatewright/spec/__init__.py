"""What users write: manifest models, their schemas, and the diagnostics about them."""
