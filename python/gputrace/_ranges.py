"""`gputrace.range`, as a context manager and as a decorator."""
import functools
from typing import Any, Callable, TypeVar, Union, cast, overload

from . import _shim

Function = TypeVar("Function", bound=Callable[..., Any])


class Range:
    """A named stretch of work. It holds no state, so it can be entered again, and on many threads at once."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        shim = _shim.functions()
        if shim:
            shim.range_push(_shim.encode(self.name))

    def __exit__(self, *exception: object) -> None:
        shim = _shim.functions()
        if shim:
            shim.range_pop()

    def __call__(self, function: Function) -> Function:
        """Makes each call of `function` a run of this range. Without the shim it is returned as it is."""
        if not _shim.functions():
            return function
        import inspect

        if isinstance(function, (staticmethod, classmethod)):
            return cast(Function, type(function)(self(function.__func__)))
        if inspect.isclass(function):
            # A wrapper would not be a class, so the range goes around the constructor.
            setattr(function, "__init__", self(getattr(function, "__init__")))
            return cast(Function, function)
        if inspect.isasyncgenfunction(function):
            wrap = _around_async_generator
        elif inspect.iscoroutinefunction(function):
            wrap = _around_coroutine
        elif inspect.isgeneratorfunction(function):
            wrap = _around_generator
        else:
            wrap = _around_function
        return cast(Function, functools.wraps(function)(wrap(self, function)))


@overload
def range(name: str) -> Range:
    ...


@overload
def range(name: Function) -> Function:
    ...


def range(name: Union[str, Function]) -> Union[Range, Function]:
    """A named stretch of work on this thread, for a `with` statement or as a decorator. Ranges nest.

    As a bare decorator it takes the function's name. A decorated generator or coroutine is in the range only
    while it runs, so what its caller or another task does in between is not charged to it.
    """
    if callable(name):
        stretch = Range(getattr(name, "__qualname__", type(name).__name__))
        return cast(Function, stretch(name))
    return Range(name)


class _Resumed:
    """Stands in for a generator or an awaitable, and enters a range each time that it is resumed.

    It keeps none of the values that pass through, since one of them may hold a device's memory.
    """

    def __init__(self, stretch: Range, suspended: Any) -> None:
        self._stretch = stretch
        self._suspended = suspended

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    def __next__(self) -> Any:
        return self.send(None)

    def send(self, value: Any) -> Any:
        with self._stretch:
            return self._suspended.send(value)

    def throw(self, *exception: Any) -> Any:
        with self._stretch:
            return self._suspended.throw(*exception)

    def close(self) -> None:
        with self._stretch:
            self._suspended.close()


def _around_function(stretch: Range, function: Callable[..., Any]) -> Callable[..., Any]:
    def in_range(*arguments: Any, **keywords: Any) -> Any:
        with stretch:
            return function(*arguments, **keywords)

    return in_range


def _around_generator(stretch: Range, function: Callable[..., Any]) -> Callable[..., Any]:
    def in_range(*arguments: Any, **keywords: Any) -> Any:
        return (yield from _Resumed(stretch, function(*arguments, **keywords)))

    return in_range


def _around_coroutine(stretch: Range, function: Callable[..., Any]) -> Callable[..., Any]:
    async def in_range(*arguments: Any, **keywords: Any) -> Any:
        return await _Resumed(stretch, function(*arguments, **keywords))

    return in_range


def _around_async_generator(stretch: Range, function: Callable[..., Any]) -> Callable[..., Any]:
    async def in_range(*arguments: Any, **keywords: Any) -> Any:
        generator = function(*arguments, **keywords)
        resumption = generator.asend(None)
        while True:
            try:
                # A variable would keep the value alive after the caller has dropped it.
                values = [await _Resumed(stretch, resumption)]
            except StopAsyncIteration:
                return
            try:
                resumption = generator.asend((yield values.pop()))
            except GeneratorExit:
                await _Resumed(stretch, generator.aclose())
                raise
            except BaseException as error:
                resumption = generator.athrow(error)

    return in_range
