"""What a gate would cost and catch, without running it."""
