"""The user's repository: its paths, files, modules and commits."""
