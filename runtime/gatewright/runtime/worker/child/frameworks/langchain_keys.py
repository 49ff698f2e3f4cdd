"""The usual keys of the mappings that LangChain's runnables take and return."""

MESSAGES_KEY = "messages"
STRUCTURED_RESPONSE_KEY = "structured_response"
# A graph's output has this key while the graph waits for the user.
INTERRUPT_KEY = "__interrupt__"

# In each of these, the likeliest comes first.
INPUT_KEYS = (MESSAGES_KEY, "input", "question", "query")
HISTORY_KEYS = ("chat_history", "history")
OUTPUT_KEYS = ("output", "answer", "response", "result", "generation")
