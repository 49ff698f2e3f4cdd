"""The `http` adapter, which calls a web service, and starts it if the manifest says how."""
