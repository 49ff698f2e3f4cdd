"""Turn valid manifests into a Plan."""
