"""Searches with a user's regular expression, which must not be able to hang a run."""

_TIMEOUT_SECONDS = 2


def is_pattern(text: str) -> bool:
    """Return whether the text is a valid regular expression."""
    import regex

    try:
        regex.compile(text)
    except regex.error:
        return False
    return True


def matches_pattern(pattern: str, text: str) -> bool:
    """Return whether the pattern occurs in the text. Raise TimeoutError if that takes too long."""
    # Unlike `re`, this library has a time limit. It is slow to import, and most runs never need it.
    import regex

    try:
        return bool(regex.search(pattern, text, timeout=_TIMEOUT_SECONDS))
    except TimeoutError:
        message = f"/{pattern}/ ran for over {_TIMEOUT_SECONDS} s; avoid nested repetition"
        raise TimeoutError(message) from None
