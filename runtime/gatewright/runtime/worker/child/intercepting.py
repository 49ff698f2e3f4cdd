"""Intercept the calls of a function, wherever a reference to it is held.

Decorators, tables and closures capture a tool's function when the agent is imported, so binding
its name to a fake would change nothing. The function object stays, and its code is exchanged for
code with the same signature that calls the interceptor.
"""

import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

# Constants in the generated source, which the interceptor and the docstring then replace.
_PLACEHOLDER = "interceptor"
_DOCSTRING = "docstring"


@dataclass(frozen=True)
class Invocation:
    """One call of an intercepted function."""

    original: FunctionType
    given: tuple[Any, ...]
    named: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        """Return the arguments by name, with those of `**kwargs` among them."""
        code = self.original.__code__
        names = code.co_varnames[: code.co_argcount]
        return dict(zip(names, self.given, strict=False)) | self.named

    def proceed(self) -> Any:
        """Run the function's own code."""
        return self.original(*self.given, **self.named)


# That of an `async` function returns an awaitable, and that of a generator an iterable.
Interceptor = Callable[[Invocation], Any]


@contextmanager
def intercepted(function: FunctionType, interceptor: Interceptor) -> Iterator[None]:
    """Lead every call of a function to the interceptor, for the length of the block."""
    code = function.__code__
    function.__code__ = _intercepting_code(function, interceptor)
    try:
        yield
    finally:
        function.__code__ = code


@contextmanager
def intercepted_with_siblings(function: FunctionType, interceptor: Interceptor) -> Iterator[None]:
    """Intercept every function that the same `def` has made, and those that it has yet to make."""
    code = function.__code__
    intercepting = _intercepting_code(function, interceptor)
    _exchange_in_module(function.__globals__, code, intercepting)
    try:
        yield
    finally:
        _exchange_in_module(function.__globals__, intercepting, code)


def _exchange_in_module(space: dict[str, Any], old: CodeType, new: CodeType) -> None:
    """Each function of a module refers to its globals, wherever the function itself is held."""
    for each in gc.get_referrers(space):
        if type(each) is FunctionType:
            exchanged = _exchanged(each.__code__, old, new)
            if exchanged is not each.__code__:
                each.__code__ = exchanged


def _exchanged(code: CodeType, old: CodeType, new: CodeType) -> CodeType:
    """The code of an inner function is among the constants of the one that encloses it."""
    if code == old:
        return new
    constants = tuple(
        _exchanged(each, old, new) if isinstance(each, CodeType) else each
        for each in code.co_consts
    )
    return code if constants == code.co_consts else code.replace(co_consts=constants)


def _intercepting_code(function: FunctionType, interceptor: Interceptor) -> CodeType:
    code = function.__code__

    def enter(enclosed: FunctionType, /, *given: Any, **named: Any) -> Any:
        """`enclosed` holds the free variables of the sibling that was called."""
        cells = dict(zip(enclosed.__code__.co_freevars, enclosed.__closure__ or (), strict=True))
        closure = tuple(cells[name] for name in code.co_freevars)
        original = FunctionType(code, function.__globals__, function.__name__, None, closure)
        return interceptor(Invocation(original, given, named))

    # Without the attributes that would give it another's signature.
    bare = FunctionType(code, function.__globals__, closure=function.__closure__)
    forwarding = _forwarding_code(bare)
    replacements = {_PLACEHOLDER: enter, _DOCSTRING: function.__doc__}
    constants = tuple(replacements.get(each, each) for each in forwarding.co_consts)
    return forwarding.replace(
        co_consts=constants, co_name=code.co_name, co_qualname=code.co_qualname
    )


def _forwarding_code(function: FunctionType) -> CodeType:
    """Compile a function of the same kind, parameters and free variables.

    Only identifiers from the function's own code go into the source.
    """
    parameters = [
        each.replace(default=each.empty) for each in inspect.signature(function).parameters.values()
    ]
    free = function.__code__.co_freevars
    arguments = [f"lambda: [{', '.join(free)}]", *map(_passed_on, parameters)]
    call = f"{_PLACEHOLDER!r}.__call__({', '.join(arguments)})"
    keyword = "def"
    body = f"return {call}"
    if inspect.iscoroutinefunction(function):
        keyword = "async def"
        body = f"return await {call}"
    elif inspect.isasyncgenfunction(function):
        keyword = "async def"
        body = f"async for _item in {call}: yield _item"
    elif inspect.isgeneratorfunction(function):
        body = f"return (yield from {call})"
    lines = [
        f"def _outer({', '.join(free)}):",
        f"    {keyword} _inner{inspect.Signature(parameters)}:",
        f"        {_DOCSTRING!r}",
        f"        {body}",
    ]
    module = compile("\n".join(lines), "<faked tool>", "exec")
    return _code_within(_code_within(module))


def _passed_on(parameter: inspect.Parameter) -> str:
    if parameter.kind == parameter.KEYWORD_ONLY:
        return f"{parameter.name}={parameter.name}"
    # With its stars, if it has any.
    return str(parameter)


def _code_within(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType))
