"""A worker knows every key that it has seen, however many there are."""

from gatewright.runtime.worker.parent.seen_keys import MOST_IN_SET, SeenKeys


def test_keys_are_known_after_they_are_packed():
    keys = [None, *(hash(f"case {number}") for number in range(3 * MOST_IN_SET))]
    seen = SeenKeys()

    assert not any(map(seen.add, keys))

    assert all(map(seen.add, keys))
    assert not any(key in seen for key in (-(2**63), hash("another"), 2**63 - 1))
