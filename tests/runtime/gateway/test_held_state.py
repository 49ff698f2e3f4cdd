"""What a request relies on that its provider holds."""

import pytest

from gatewright.runtime.gateway.recording.held_state import held_by_provider


def part(**fields):
    return {"messages": [{"role": "user", "content": [fields]}]}


@pytest.mark.parametrize(
    "body",
    [
        {"prompt": {"id": "pmpt_1"}},
        {"conversation": "conv_1"},
        {"web_search_options": {}},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
        {"tools": [{"type": "mcp", "server_url": "https://example.invalid"}]},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"googleSearch": {}}]},
        {"cachedContent": "cachedContents/1"},
        {"model": "gpt-4o-search-preview"},
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]},
        {"contents": [{"parts": [{"fileData": {"fileUri": "files/1"}}]}]},
        part(type="file", file={"file_id": "file-1"}),
        part(type="image_url", image_url={"url": "https://example.invalid/a.png"}),
        part(type="tool_result", content=[{"source": {"type": "url", "url": "http://a.invalid"}}]),
    ],
)
def test_what_a_provider_holds_is_found(body):
    assert held_by_provider("/v1/any", body)


@pytest.mark.parametrize(
    "body",
    [
        {"prompt": "Once upon", "conversation": None, "mcp_servers": []},
        {"tools": [{"type": "function", "function": {"parameters": {"file_id": {"type": "url"}}}}]},
        {"tools": [{"name": "web_search", "input_schema": {}}, {"type": "bash_20250124"}]},
        {"tools": [{"functionDeclarations": []}, {"type": "shell"}]},
        {"contents": [{"parts": [{"functionResponse": {"response": {"file_id": "a"}}}]}]},
        part(type="tool_use", input={"url": "https://example.invalid", "file_id": "a"}),
        part(type="image_url", image_url={"url": "data:image/png;base64,AA"}),
        part(type="text", text="https://example.invalid"),
    ],
)
def test_the_agents_own_tools_and_data_are_not_taken_for_that(body):
    assert held_by_provider("/v1/any", body) is None
