"""Ways to call a target. Each turns a Request into a Reply."""
