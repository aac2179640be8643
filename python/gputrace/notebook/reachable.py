"""Finds the device memory that Python objects keep alive. It imports no framework, and changes nothing."""
import gc
import sys
import types
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Set, Tuple

MOST_OBJECTS = 1_000_000
# Every object leads to all others through these.
NOT_FOLLOWED = (type, types.ModuleType, types.CodeType, types.BuiltinFunctionType)
PLUMBING = ("IPython", "ipykernel", "asyncio", "tornado", "traitlets", "zmq")
PLAIN = {int, float, str, bytes, bool, type(None)}


class Block(NamedTuple):
    """An allocation on a device. The views of one have the same `identity`."""

    identity: Any
    size: int
    has_graph: bool = False


def _torch_block(tensor: Any) -> Optional[Block]:
    if tensor.device.type in ("cpu", "meta"):
        return None
    storage = tensor.untyped_storage()
    return Block(storage.data_ptr(), storage.nbytes(), tensor.grad_fn is not None)


def _cupy_block(array: Any) -> Optional[Block]:
    return Block(array.data.mem.ptr, array.data.mem.size)


def _jax_block(array: Any) -> Optional[Block]:
    is_on_device = not array.is_deleted() and any(device.platform != "cpu" for device in array.devices())
    return Block(id(array), array.nbytes) if is_on_device else None


def _opencl_block(buffer: Any) -> Optional[Block]:
    return Block(buffer.int_ptr, buffer.size)


Reader = Callable[[Any], Optional[Block]]
READERS: List[Tuple[str, str, Reader]] = [
    ("torch", "Tensor", _torch_block),
    ("cupy", "ndarray", _cupy_block),
    ("jaxlib._jax", "ArrayImpl", _jax_block),
    ("jaxlib.xla_extension", "ArrayImpl", _jax_block),
    ("pyopencl", "MemoryObjectHolder", _opencl_block),
]


def _reader_for(kind: type) -> Optional[Reader]:
    for module, name, reader in READERS:
        base = getattr(sys.modules.get(module), name, None)
        if isinstance(base, type) and issubclass(kind, base):
            return reader
    return None


def _block_of(reader: Reader, holder: Any) -> Optional[Block]:
    try:
        return reader(holder)
    except Exception:
        # Such as a sparse tensor, which has no storage of its own.
        return None


def _is_followed(kind: type) -> bool:
    return not issubclass(kind, NOT_FOLLOWED) and str(kind.__module__).split(".")[0] not in PLUMBING


class Search:
    """Visits each object once, so a block goes to the first of the searches' roots that reaches it."""

    def __init__(self, not_entered: Iterable[object]) -> None:
        modules = [item for item in list(sys.modules.values()) if issubclass(type(item), types.ModuleType)]
        # vars() would make a lazy module load.
        namespaces = [object.__getattribute__(module, "__dict__") for module in modules]
        self._visited = {id(item) for item in (*not_entered, *namespaces)}
        self._found: Set[Any] = set()
        self._kinds: Dict[type, Tuple[bool, Optional[Reader]]] = {}

    @property
    def gave_up(self) -> bool:
        """Whether there were too many objects, so that the answers cannot be trusted."""
        return len(self._visited) > MOST_OBJECTS

    def new_blocks(self, roots: Iterable[object]) -> List[Block]:
        """Returns the blocks that `roots` reach, and that no earlier call has returned."""
        blocks, waiting = [], list(roots)
        while waiting and not self.gave_up:
            item = waiting.pop()
            kind = type(item)
            if kind in PLAIN or id(item) in self._visited:
                continue
            self._visited.add(id(item))
            if kind not in self._kinds:
                self._kinds[kind] = _is_followed(kind), _reader_for(kind)
            is_followed, reader = self._kinds[kind]
            block = _block_of(reader, item) if reader else None
            if block and block.size and block.identity not in self._found:
                self._found.add(block.identity)
                blocks.append(block)
            if is_followed:
                waiting += gc.get_referents(item)
        return blocks
