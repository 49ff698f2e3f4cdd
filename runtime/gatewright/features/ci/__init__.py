"""What the generated workflows do on GitHub: share out jobs, comment, and open pull requests."""
