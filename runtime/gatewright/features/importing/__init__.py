"""Turn the files of other eval tools into manifests. `importers` says how to add a tool."""
