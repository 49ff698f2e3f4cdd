"""Write and review the route policies of dialogues, and compare the paths taken."""
