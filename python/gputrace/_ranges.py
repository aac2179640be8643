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
        shim = _shim.for_annotation()
        if shim:
            shim.range_push(_shim.encode(self.name))

    def __exit__(self, *exception: object) -> None:
        shim = _shim.for_annotation()
        if shim:
            shim.range_pop()

    def __call__(self, function: Function) -> Function:
        """Makes each call of `function` a run of this range. Without the shim it is returned as it is."""
        if not _shim.for_annotation():
            return function
        import inspect

        if isinstance(function, (staticmethod, classmethod)):
            return cast(Function, type(function)(self(function.__func__)))
        if isinstance(function, property) and function.fget:
            return cast(Function, function.getter(self(function.fget)))
        if inspect.isclass(function):
            # A wrapper would not be a class, so the range goes around the constructor. The one that
            # `object` has would refuse the arguments of a class such as a NamedTuple once it is wrapped.
            if function.__init__ is not object.__init__:
                function.__init__ = self(function.__init__)
            return cast(Function, function)
        if inspect.isasyncgenfunction(function):
            wrap = _around_async_generator
        elif inspect.iscoroutinefunction(function):
            wrap = _around_coroutine
        elif inspect.isgeneratorfunction(function):
            wrap = _around_generator
        elif inspect.isfunction(function):
            wrap = _around_function
        else:
            return cast(Function, _StandIn(self, function) if callable(function) else function)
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
    # A property or a classmethod cannot be called, but its function can.
    function = getattr(name, "__func__", None) or getattr(name, "fget", name)
    if callable(function):
        return Range(getattr(function, "__qualname__", type(function).__name__))(cast(Function, name))
    return Range(cast(str, name))


class _StandIn:
    """For a callable that is no plain function. It passes on attributes, such as a cache's `cache_clear`."""

    __wrapped__: Any

    def __init__(self, stretch: Range, target: Any) -> None:
        functools.update_wrapper(self, target, updated=())
        self._stretch = stretch

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with Range(self._stretch.name):
            return self.__wrapped__(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __get__(self, instance: object, owner: Any = None) -> Any:
        bind = getattr(type(self.__wrapped__), "__get__", None)
        return _StandIn(self._stretch, bind(self.__wrapped__, instance, owner)) if bind else self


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
        # torch.compile cannot enter a context manager that was made outside the code it reads.
        with Range(stretch.name):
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
