"""Find stored runs, and judge them again."""
