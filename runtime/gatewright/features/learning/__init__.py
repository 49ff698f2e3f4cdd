"""Find a repository's agents by reading its files, and draft their manifests.

`surveying` lists what the files hold, `choosing` picks the agents among that, and `drafting`
writes their manifests. No code of the repository is ever imported or run.
"""
