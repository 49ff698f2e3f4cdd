"""The gateway's small rules, each as a table."""

import pytest

from gatewright.runtime.gateway.protocols import find_protocol
from gatewright.runtime.gateway.watching.purposes import CallPurpose
from gatewright.runtime.gateway.watching.tool_calls import merge_steps
from gatewright.runtime.interface.seams import Event


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/openai/deployments/shop/chat/completions", "azure-chat"),
        ("/openai/v1/responses", "azure-responses"),
        ("/openai/deployments/shop/embeddings", "azure-embeddings"),
        ("/v1/chat/completions", "openai-chat"),
        ("/v1/responses", "openai-responses"),
        ("/v1/completions", "openai-completions"),
        ("/v1/embeddings", "openai-embeddings"),
        ("/v1/messages", "anthropic-messages"),
        ("/v1beta/models/m:streamGenerateContent", "gemini"),
        ("/v1beta/models/m:embedContent", "gemini-embeddings"),
        ("/v1/messages/count_tokens", "unbilled"),
        ("/v1/files", None),
    ],
)
def test_a_path_is_read_by_the_most_specific_protocol(path, name):
    protocol = find_protocol(path)
    assert (protocol.name if protocol else None) == name


@pytest.mark.parametrize(
    ("changes", "makes_up"),
    [
        ({}, True),
        ({"progress": 2}, True),
        ({"progress": 0}, False),
        ({"question": "Another"}, False),
        ({"member": "reviewer"}, False),
        ({"system_prompt": "Classify."}, False),
        ({"system_prompt": "Be brief.", "model": "fallback"}, True),
        ({"system_prompt": "Classify.", "model": "small", "tools": frozenset()}, False),
        ({"system_prompt": "", "model": "fallback", "tools": frozenset()}, True),
    ],
)
def test_only_a_retry_or_a_fallback_makes_up_for_a_failed_call(changes, makes_up):
    failed = CallPurpose("Refund A-1", 1, "Help.", "main", tools=frozenset({"refund"}))
    assert failed._replace(**changes).makes_up_for(failed) is makes_up


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        ({}, ({"order": 1}, None, "seen")),
        ({"arguments": {}}, ({}, None, "seen")),
        ({"result": "paid"}, ({"order": 1}, "paid", None)),
        ({"error": "reported"}, ({"order": 1}, None, "reported")),
    ],
)
def test_a_report_outranks_what_was_observed(reported, expected):
    observed = Event("tool", "refund", {"order": 1}, error="seen", observed=True)
    merged = merge_steps(Event("tool", "refund", **reported), observed)
    assert (merged.arguments, merged.result, merged.error) == expected
    assert not merged.observed
