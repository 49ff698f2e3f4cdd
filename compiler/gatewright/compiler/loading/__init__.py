"""Read manifests and files of cases, keeping the position of every value."""
