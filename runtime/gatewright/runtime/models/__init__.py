"""Model clients, and the attachments that wrap them."""
