"""Vulkan, through ctypes. A comment marks the line on which gputrace must find a fault."""

import struct
import sys
from ctypes import CDLL, byref, c_char_p, c_float, c_uint32, c_uint64, c_void_p, cast, create_string_buffer
from typing import Any, NoReturn

from scenario import MIB, STEPS, announce, chosen

UNSUPPORTED, EXTENSION_NOT_PRESENT = 77, -7
VERSION_1_1, DEVICE_LOCAL, STORAGE_BUFFER, DISCRETE_GPU = 1 << 22 | 1 << 12, 1, 0x20, 2
APPLICATION, INSTANCE, QUEUE, DEVICE, MEMORY, BUFFER = 0, 1, 2, 3, 5, 12
PROPERTIES_2, ID_PROPERTIES = 1000059001, 1000071004


def unsupported(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(UNSUPPORTED)


def check(result: int) -> None:
    assert result >= 0, f"Vulkan error {result}"


def structure(kind: int, layout: str, *fields: Any, extension: Any = None) -> Any:
    """One of Vulkan's structures. `layout` is that of the fields after its type and its extension."""
    return create_string_buffer(struct.pack("IP" + layout, kind, address(extension), *fields))


def address(data: Any) -> int:
    return cast(data, c_void_p).value or 0


class Device:
    """The machine's first discrete card, or else its first device of any sort, with these extensions."""

    def __init__(self, *extensions: str) -> None:
        try:
            self.vk = vk = CDLL("libvulkan.so.1")
        except OSError:
            unsupported("there is no Vulkan loader")
        self.instance, self.handle = c_void_p(), c_void_p()
        application = structure(APPLICATION, "PIPII", 0, 0, 0, 0, VERSION_1_1)
        request = structure(INSTANCE, "IPIPIP", 0, address(application), 0, 0, 0, 0)
        cards, count = (c_void_p * 16)(), c_uint32(16)
        if (vk.vkCreateInstance(request, None, byref(self.instance)) < 0
                or vk.vkEnumeratePhysicalDevices(self.instance, byref(count), cards) < 0 or not count.value):
            unsupported("there is no Vulkan driver")
        self.card = max(map(c_void_p, cards[:count.value]), key=lambda card: self.identify(card)[0])
        priority = (c_float * 1)(1)
        queue = structure(QUEUE, "IIIP", 0, 0, 1, address(priority))
        names = (c_char_p * len(extensions))(*(name.encode() for name in extensions))
        request = structure(DEVICE, "IIPIPIPP", 0, 1, address(queue), 0, 0, len(names), address(names), 0)
        result = vk.vkCreateDevice(self.card, request, None, byref(self.handle))
        if result == EXTENSION_NOT_PRESENT:
            unsupported(f"the Vulkan driver lacks {' or '.join(extensions)}")
        check(result)
        self.types = self.list_types()

    def identify(self, card: c_void_p) -> tuple[bool, str, str]:
        """Whether the card is a discrete one, its name, and its UUID."""
        ids = structure(ID_PROPERTIES, "48x")
        properties = structure(PROPERTIES_2, "824x", extension=ids)
        self.vk.vkGetPhysicalDeviceProperties2(card, properties)
        sort, name = struct.unpack_from("I256s", properties, 32)
        return sort == DISCRETE_GPU, (c_char_p(name).value or b"").decode(), ids.raw[16:32].hex()

    def list_types(self) -> list[bool]:
        """For each memory type, whether its heap is on the card."""
        memory = create_string_buffer(520)
        self.vk.vkGetPhysicalDeviceMemoryProperties(self.card, memory)
        count, *types = struct.unpack_from("65I", memory)
        heap_flags = struct.unpack_from("QI4x" * 16, memory, 264)[1::2]
        return [bool(heap_flags[heap] & DEVICE_LOCAL) for heap in types[1:2 * count:2]]

    def allocate(self, size: int, on_card: bool = True) -> c_void_p:
        request, memory = structure(MEMORY, "QI", size, self.types.index(on_card)), c_void_p()
        check(self.vk.vkAllocateMemory(self.handle, request, None, byref(memory)))  # planted: kept-blocks
        return memory

    def place(self, size: int, memory: c_void_p, offset: int) -> c_void_p:
        request, buffer = structure(BUFFER, "IQIIIP", 0, size, STORAGE_BUFFER, 0, 0, 0), c_void_p()
        check(self.vk.vkCreateBuffer(self.handle, request, None, byref(buffer)))
        place = self.handle, buffer, memory, c_uint64(offset)
        check(self.vk.vkBindBufferMemory(*place))  # planted: kept-buffers
        return buffer

    def close(self) -> None:
        self.vk.vkDestroyDevice(self.handle, None)
        self.vk.vkDestroyInstance(self.instance, None)


def churn_blocks(frees: bool) -> None:
    device = Device()
    for _ in range(STEPS):
        scratch, result = device.allocate(MIB), device.allocate(2 * MIB)
        device.vk.vkFreeMemory(device.handle, scratch, None)
        if frees:
            device.vk.vkFreeMemory(device.handle, result, None)
    announce(allocations=2 * STEPS, allocated_bytes=3 * MIB * STEPS,
             peak_bytes=3 * MIB if frees else (2 * STEPS + 1) * MIB)
    device.close()


def churn_buffers(destroys: bool) -> None:
    device = Device()
    arena = device.allocate((STEPS + 1) * MIB)
    for step in range(STEPS):
        scratch, result = device.place(MIB, arena, 0), device.place(MIB, arena, (step + 1) * MIB)
        device.vk.vkDestroyBuffer(device.handle, scratch, None)
        if destroys:
            device.vk.vkDestroyBuffer(device.handle, result, None)
    announce(allocations=1, peak_bytes=(STEPS + 1) * MIB,
             pool=dict(allocations=2 * STEPS, peak_used_bytes=(2 if destroys else STEPS + 1) * MIB))
    device.vk.vkFreeMemory(device.handle, arena, None)
    device.close()


def blocks() -> None:
    churn_blocks(frees=True)


def kept_blocks() -> None:
    churn_blocks(frees=False)


def buffers() -> None:
    churn_buffers(destroys=True)


def kept_buffers() -> None:
    churn_buffers(destroys=False)


def beside_cuda() -> None:
    """Holds 8 MiB by Vulkan and 4 MiB by CUDA, and 16 MiB of the host's memory where there is such a heap."""
    cuda, context, pointer, uuid = CDLL("libcuda.so.1"), c_void_p(), c_uint64(), create_string_buffer(16)
    assert cuda.cuInit(0) == cuda.cuDeviceGetUuid_v2(uuid, 0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(byref(pointer), c_uint64(4 * MIB)) == 0
    device = Device()
    held = [device.allocate(8 * MIB)] + ([] if all(device.types) else [device.allocate(16 * MIB, False)])
    _, name, own_uuid = device.identify(device.card)
    peaks = {uuid.raw.hex(): 4 * MIB}
    peaks[own_uuid] = peaks.get(own_uuid, 0) + 8 * MIB
    announce(name=name, peaks=peaks)
    for memory in held:
        device.vk.vkFreeMemory(device.handle, memory, None)
    device.close()
    assert cuda.cuMemFree_v2(pointer) == 0


if __name__ == "__main__":
    chosen(globals())()
