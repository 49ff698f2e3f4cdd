"""The tags that say where a drafted case came from."""

MODEL_WRITTEN = "model-written"
FROM_FAILURE = "from-failure"
FROM_TRACE = "from-trace"
