"""The texts that Python code looks for, and those that it gives back."""

import ast
import re
from collections.abc import Iterator, Sequence


def texts_in(node: ast.AST) -> Iterator[tuple[str, int]]:
    for each in ast.walk(node):
        if isinstance(each, ast.Constant) and isinstance(each.value, str):
            yield each.value, each.lineno


def _results(node: ast.AST | None) -> Iterator[tuple[str, int]]:
    """The texts that an expression can come to, as opposed to those that it looks at."""
    match node:
        case ast.Constant(value=str(text)):
            yield text, node.lineno
        case ast.JoinedStr(values=parts) | ast.BoolOp(values=parts) | ast.Tuple(elts=parts):
            yield from (found for part in parts for found in _results(part))
        case ast.IfExp(body=body, orelse=other) | ast.BinOp(left=body, right=other):
            yield from (*_results(body), *_results(other))
        case ast.Dict(keys=keys, values=values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant) and key.value in ("output", "final_output"):
                    yield from _results(value)


def returned(body: Sequence[ast.stmt]) -> Iterator[tuple[str, int]]:
    for each in body:
        if isinstance(each, ast.Return | ast.Assign | ast.AnnAssign):
            yield from _results(each.value)
        elif isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
            is_printed = ast.unparse(each.value.func) in ("print", "sys.stdout.write")
            yield from _results(each.value.args[0]) if is_printed and each.value.args else ()


def branches(tree: ast.Module) -> Iterator[tuple[list[str], list[tuple[str, int]]]]:
    """The texts that a condition or a key looks for, with those that it then gives."""

    def sought(node: ast.AST) -> list[str]:
        return [text for text, _ in texts_in(node)]

    for node in ast.walk(tree):
        match node:
            case ast.If(test=test, body=body) | ast.match_case(pattern=test, body=body):
                yield sought(test), [*returned(body)]
            case ast.IfExp(test=test, body=result):
                yield sought(test), [*_results(result)]
            case ast.Dict(keys=keys, values=values):
                for key, value in zip(keys, values, strict=True):
                    # A table of records is data, unless it is looked up by a phrase.
                    if key and not any(re.fullmatch(r"\S*\d\S*", text) for text in sought(key)):
                        yield sought(key), [*_results(value)]
            case ast.Tuple(elts=[first, second]) | ast.List(elts=[first, second]):
                yield sought(first), [*_results(second)]
            case ast.Return(value=result) | ast.Lambda(body=result):
                yield [], [*_results(result)]
