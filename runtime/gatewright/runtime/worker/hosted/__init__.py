"""What runs a user's tools and scorers inside a worker process."""
