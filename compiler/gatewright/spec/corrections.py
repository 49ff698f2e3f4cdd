"""What each scorer does that it did not in release 0.1.0, beside leaving out reasoning."""

_PROSE = (
    "reads past Markdown emphasis and invisible characters, and takes numbers and letters whole"
)
_FOLDED = "folds invisible characters, and variants of spaces and hyphens"
_JSON = "reads past invisible characters around JSON"

CORRECTIONS = {
    "contains": _PROSE,
    "dialogue": _PROSE,
    "equals": _FOLDED,
    "forbidden_terms": _PROSE,
    "grounding": _PROSE,
    "json_schema": _JSON,
    "number": "reads a number whole",
    "per_turn": _PROSE,
    "plan": _JSON,
    "regex": _FOLDED,
    "required_terms": _PROSE,
    "retrieval": _JSON,
    "rubric": "shows the judge tool results and structured output",
    "trajectory": "compares text in arguments by value, unless it has `text: loose`",
}
