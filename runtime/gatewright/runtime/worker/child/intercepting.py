"""Intercept the calls of a function, wherever a reference to it is held.

Decorators, tables and closures capture a tool's function when the agent is imported, so binding
its name to a fake would change nothing. The function object stays, and its code is exchanged for
code with the same signature that calls the interceptor.
"""

import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

# Constants in the generated source, which the interceptor and the docstring then replace.
_INTERCEPTOR_PLACEHOLDER = "interceptor"
_DOCSTRING_PLACEHOLDER = "docstring"


@dataclass(frozen=True)
class Invocation:
    """One call of an intercepted function."""

    # A function with the code and the free variables that the called one had.
    original: FunctionType
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        """Return the arguments by name, with those of `**kwargs` among them."""
        code = self.original.__code__
        names = code.co_varnames[: code.co_argcount]
        return dict(zip(names, self.args, strict=False)) | self.kwargs

    def proceed(self) -> Any:
        """Run the function's own code."""
        return self.original(*self.args, **self.kwargs)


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
    _replace_in_module(function.__globals__, code, intercepting)
    try:
        yield
    finally:
        _replace_in_module(function.__globals__, intercepting, code)


def _replace_in_module(module_globals: dict[str, Any], old: CodeType, new: CodeType) -> None:
    """Replace a piece of code in all of a module's functions.

    Each of them refers to the module's globals, wherever the function itself is held.
    """
    for referrer in gc.get_referrers(module_globals):
        if type(referrer) is FunctionType:
            replaced = _replace_in_code(referrer.__code__, old, new)
            if replaced is not referrer.__code__:
                referrer.__code__ = replaced


def _replace_in_code(code: CodeType, old: CodeType, new: CodeType) -> CodeType:
    """Return `code` with `new` in place of `old`, which may be the code of an inner function."""
    if code == old:
        return new
    # The code of an inner function is among the constants of the one that encloses it.
    constants = tuple(
        _replace_in_code(constant, old, new) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    )
    if constants == code.co_consts:
        return code
    return code.replace(co_consts=constants)


def _intercepting_code(function: FunctionType, interceptor: Interceptor) -> CodeType:
    """Return code that can stand in for a function's own, and hands each call to `interceptor`."""
    code = function.__code__

    def enter(closure_holder: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        # Siblings share their code, but each has free variables of its own.
        cells = _cells_by_name(closure_holder)
        closure = tuple(cells[name] for name in code.co_freevars)
        original = FunctionType(code, function.__globals__, function.__name__, closure=closure)
        return interceptor(Invocation(original, args, kwargs))

    # This copy lacks the attributes, such as `__wrapped__`, that would give it another's signature.
    bare = FunctionType(code, function.__globals__, closure=function.__closure__)
    forwarding = _compile_forwarder(bare)
    replacements = {_INTERCEPTOR_PLACEHOLDER: enter, _DOCSTRING_PLACEHOLDER: function.__doc__}
    constants = tuple(replacements.get(constant, constant) for constant in forwarding.co_consts)
    if sys.version_info >= (3, 11):
        forwarding = forwarding.replace(co_qualname=code.co_qualname)
    return forwarding.replace(co_consts=constants, co_name=code.co_name)


def _cells_by_name(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _compile_forwarder(function: FunctionType) -> CodeType:
    """Compile a function of the same kind, parameters and free variables.

    Only identifiers from the function's own code go into the source. For `refund(order)` with the
    free variable `shop`, that source is:

        def _outer(shop):
            def _inner(order):
                'docstring'
                return 'interceptor'.__call__(lambda: [shop], order)
    """
    parameters = [
        parameter.replace(default=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
    ]
    free_variables = ", ".join(function.__code__.co_freevars)
    closure_holder = f"lambda: [{free_variables}]"
    arguments = ", ".join([closure_holder, *map(_as_argument, parameters)])
    call = f"{_INTERCEPTOR_PLACEHOLDER!r}.__call__({arguments})"
    keyword, body = _keyword_and_body(function, call)
    lines = [
        f"def _outer({free_variables}):",
        f"    {keyword} _inner{inspect.Signature(parameters)}:",
        f"        {_DOCSTRING_PLACEHOLDER!r}",
        f"        {body}",
    ]
    module = compile("\n".join(lines), "<faked tool>", "exec")
    outer = _code_within(module)
    return _code_within(outer)


def _keyword_and_body(function: FunctionType, call: str) -> tuple[str, str]:
    """Return how a function of the same kind is defined, and how it hands on what `call` gives."""
    if inspect.iscoroutinefunction(function):
        return "async def", f"return await {call}"
    if inspect.isasyncgenfunction(function):
        return "async def", f"async for _item in {call}: yield _item"
    if inspect.isgeneratorfunction(function):
        return "def", f"return (yield from {call})"
    return "def", f"return {call}"


def _as_argument(parameter: inspect.Parameter) -> str:
    """Return the source that passes a parameter on, with its stars if it has any."""
    if parameter.kind == parameter.KEYWORD_ONLY:
        return f"{parameter.name}={parameter.name}"
    return str(parameter)


def _code_within(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
