"""Turn each kind of file of an Agent Workbench project into manifests, for `importer`."""
