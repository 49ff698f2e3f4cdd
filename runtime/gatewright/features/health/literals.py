"""The strings that Python code looks for, and those that it gives back."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The keys under which an agent's result holds its answer.
_OUTPUT_KEYS = ("output", "final_output")
_PRINTING_FUNCTIONS = ("print", "sys.stdout.write")
# One word with a digit in it, such as `A-1042`.
_RECORD_KEY = re.compile(r"\S*\d\S*")


class StringLiteral(NamedTuple):
    """A string that is written in code."""

    text: str
    line: int


class CodeBranch(NamedTuple):
    """The strings that a condition or a key looks for, and those that the code then gives."""

    guards: list[str]
    results: list[StringLiteral]


def string_literals(tree: ast.AST) -> Iterator[StringLiteral]:
    """Yield every string in the code."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield StringLiteral(node.value, node.lineno)


def branches(tree: ast.Module) -> Iterator[CodeBranch]:
    """Yield each place where the code may choose an answer: a condition, a table or a return."""
    for node in ast.walk(tree):
        match node:
            case ast.If(test=test, body=body) | ast.match_case(pattern=test, body=body):
                yield CodeBranch(_guards(test), list(statement_results(body)))
            case ast.IfExp(test=test, body=result):
                yield CodeBranch(_guards(test), list(_expression_results(result)))
            case ast.Dict():
                yield from _dict_branches(node)
            case ast.Tuple(elts=[first, second]) | ast.List(elts=[first, second]):
                yield CodeBranch(_guards(first), list(_expression_results(second)))
            case ast.Return(value=result) | ast.Lambda(body=result):
                yield CodeBranch([], list(_expression_results(result)))


def statement_results(statements: Sequence[ast.stmt]) -> Iterator[StringLiteral]:
    """Yield the strings that the statements return, assign or print."""
    for statement in statements:
        match statement:
            case ast.Return() | ast.Assign() | ast.AnnAssign():
                yield from _expression_results(statement.value)
            case ast.Expr(value=ast.Call(func=function, args=[first_argument, *_])):
                if ast.unparse(function) in _PRINTING_FUNCTIONS:
                    yield from _expression_results(first_argument)


def _guards(condition: ast.AST) -> list[str]:
    return [literal.text for literal in string_literals(condition)]


def _dict_branches(table: ast.Dict) -> Iterator[CodeBranch]:
    for key, value in zip(table.keys, table.values, strict=True):
        if key is None:
            continue
        guards = _guards(key)
        # A table of records is data, unless it is looked up by a phrase.
        if not any(_RECORD_KEY.fullmatch(guard) for guard in guards):
            yield CodeBranch(guards, list(_expression_results(value)))


def _expression_results(node: ast.AST | None) -> Iterator[StringLiteral]:
    """Yield the strings that an expression can come to, as opposed to those that it looks at."""
    match node:
        case ast.Constant(value=str(text)):
            yield StringLiteral(text, node.lineno)
        case ast.JoinedStr(values=parts) | ast.BoolOp(values=parts) | ast.Tuple(elts=parts):
            for part in parts:
                yield from _expression_results(part)
        case ast.IfExp(body=first, orelse=second) | ast.BinOp(left=first, right=second):
            yield from _expression_results(first)
            yield from _expression_results(second)
        case ast.Dict(keys=keys, values=values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant) and key.value in _OUTPUT_KEYS:
                    yield from _expression_results(value)
