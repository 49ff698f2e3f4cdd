"""Find a repository's agents by reading its files, and draft their manifests.

`surveying` lists what the files hold, `choosing` picks the agents among that, and `drafting`
writes their manifests. `python_code` reads Python, `python_agents` finds the agents in it, and
`node` does both for JavaScript and TypeScript. No code of the repository is ever imported or run.
"""
