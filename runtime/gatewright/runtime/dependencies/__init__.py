"""Which files of the repository a run depends on, and whether they have changed.

Python processes log what they use. Any other program is untraced: it is taken to read every file
of the project, except for documents and reports that its code does not name. Files go by their
paths from the project's root. Start at `tracker.py`.
"""
