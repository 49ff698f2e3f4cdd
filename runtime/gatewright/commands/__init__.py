"""What all commands share: common options, opening the project, and the result."""
