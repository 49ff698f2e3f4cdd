"""Find the FastAPI and Flask apps that serve an agent, and work out how to call them."""
