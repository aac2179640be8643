"""CUDA on what Vulkan and OpenGL lend it, through ctypes. A comment marks the line on which gputrace must
find a fault. The simulated driver takes any handle, so there the lender may be a driver for the CPU."""

import os
import struct
from collections.abc import Callable
from ctypes import (CDLL, CFUNCTYPE, byref, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p,
                    create_string_buffer)
from typing import Any

from scenario import MIB, STEPS, announce, chosen
from with_vulkan import MEMORY, Device, check, structure, unsupported

SHARED_BYTES = 4 * MIB
NOT_SUPPORTED = 801
# Vulkan and CUDA have the same number for an opaque file descriptor.
OPAQUE_FD = 1
SEMAPHORE, EXPORT_MEMORY, EXPORT_SEMAPHORE = 9, 1000072002, 1000077000
GET_MEMORY_FD, GET_SEMAPHORE_FD = 1000074002, 1000079001
EGL_PLATFORM_DEVICE, EGL_CUDA_DEVICE, EGL_OPENGL_API = 0x313F, 0x323A, 0x30A2
GL_ARRAY_BUFFER, GL_DYNAMIC_DRAW = 0x8892, 0x88E8


def succeed(result: int) -> None:
    if result == NOT_SUPPORTED:
        unsupported("CUDA gave error 801: this device does not support the call")
    assert result == 0, f"CUDA error {result}"


class Cuda:
    """The first device, with its primary context current."""

    def __init__(self) -> None:
        self.driver = driver = CDLL("libcuda.so.1")
        context, uuid = c_void_p(), create_string_buffer(16)
        succeed(driver.cuInit(0))
        succeed(driver.cuDeviceGetUuid_v2(uuid, 0))
        succeed(driver.cuDevicePrimaryCtxRetain(byref(context), 0))
        succeed(driver.cuCtxSetCurrent(context))
        self.uuid, self.is_simulated = uuid.raw.hex(), hasattr(driver, "sim_cuda_shut_down")

    def run_frames(self, borrow: Callable[[], None]) -> None:
        """Each frame borrows an object and has a scratch block of 1 MiB."""
        scratch = c_uint64()
        for _ in range(STEPS):
            succeed(self.driver.cuMemAlloc_v2(byref(scratch), c_size_t(MIB)))
            borrow()
            succeed(self.driver.cuMemFree_v2(scratch))


def open_vulkan(cuda: Cuda, extension: str) -> Device:
    device = Device(extension)
    if not cuda.is_simulated and device.identify(device.card)[2] != cuda.uuid:
        unsupported("Vulkan's card is not CUDA's first device")
    return device


def export(device: Device, function: str, request: Any) -> int:
    """Returns a new file descriptor, which the import will take over."""
    device.vk.vkGetDeviceProcAddr.restype = c_void_p
    found, descriptor = device.vk.vkGetDeviceProcAddr(device.handle, function.encode()), c_int()
    check(CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)(found)(device.handle, request, byref(descriptor)))
    return descriptor.value


def import_memory(destroys: bool) -> None:
    cuda = Cuda()
    driver, device, block = cuda.driver, open_vulkan(cuda, "VK_KHR_external_memory_fd"), c_uint64()
    exportable = structure(EXPORT_MEMORY, "I", OPAQUE_FD)
    request = structure(MEMORY, "QI", SHARED_BYTES, device.types.index(True), extension=exportable)
    check(device.vk.vkAllocateMemory(device.handle, request, None, byref(block)))

    def borrow() -> None:
        which = structure(GET_MEMORY_FD, "QI", block.value, OPAQUE_FD)
        descriptor = export(device, "vkGetMemoryFdKHR", which)
        source = struct.pack("I4xi12xQ72x", OPAQUE_FD, descriptor, SHARED_BYTES)
        imported, pointer = c_void_p(), c_uint64()
        succeed(driver.cuImportExternalMemory(byref(imported), source))  # planted: kept-memory
        whole = struct.pack("QQ72x", 0, SHARED_BYTES)
        succeed(driver.cuExternalMemoryGetMappedBuffer(byref(pointer), imported, whole))
        succeed(driver.cuMemFree_v2(pointer))
        if destroys:
            succeed(driver.cuDestroyExternalMemory(imported))

    cuda.run_frames(borrow)
    announce(rounds=STEPS, allocations=STEPS + 1, allocated_bytes=STEPS * MIB + SHARED_BYTES)
    device.vk.vkFreeMemory(device.handle, block, None)
    device.close()


def import_semaphore(cuda: Cuda, next_descriptor: Callable[[], int], destroys: bool) -> None:
    def borrow() -> None:
        source, imported = struct.pack("I4xi12x72x", OPAQUE_FD, next_descriptor()), c_void_p()
        succeed(cuda.driver.cuImportExternalSemaphore(byref(imported), source))  # planted: kept-semaphore
        if destroys:
            succeed(cuda.driver.cuDestroyExternalSemaphore(imported))

    cuda.run_frames(borrow)
    announce(rounds=STEPS, allocations=STEPS, allocated_bytes=STEPS * MIB)


def share_semaphore(destroys: bool) -> None:
    cuda = Cuda()
    # Lavapipe exports no semaphore as an opaque descriptor.
    if cuda.is_simulated:
        return import_semaphore(cuda, lambda: os.open(os.devnull, os.O_RDONLY), destroys)
    device, own = open_vulkan(cuda, "VK_KHR_external_semaphore_fd"), c_uint64()
    exportable = structure(EXPORT_SEMAPHORE, "I", OPAQUE_FD)
    check(device.vk.vkCreateSemaphore(device.handle, structure(SEMAPHORE, "I", 0, extension=exportable), None,
                                      byref(own)))
    request = structure(GET_SEMAPHORE_FD, "QI", own.value, OPAQUE_FD)
    import_semaphore(cuda, lambda: export(device, "vkGetSemaphoreFdKHR", request), destroys)
    device.vk.vkDestroySemaphore(device.handle, own, None)
    device.close()


class OpenGL:
    """A context with no window, on CUDA's first device."""

    def __init__(self, cuda: Cuda) -> None:
        try:
            self.egl = CDLL("libEGL.so.1")
        except OSError:
            unsupported("there is no EGL library")
        self.egl.eglGetProcAddress.restype = self.egl.eglCreateContext.restype = c_void_p
        devices, count = (c_void_p * 16)(), c_int()
        self.call("eglQueryDevicesEXT", c_int(16), devices, byref(count))
        usable = [device for device in map(c_void_p, devices[:count.value])
                  if cuda.is_simulated or self.is_first_of_cuda(device)]
        if not usable:
            unsupported("EGL does not show CUDA's first device")
        display = c_void_p(self.call("eglGetPlatformDisplayEXT", EGL_PLATFORM_DEVICE, usable[-1], None,
                                     result=c_void_p))
        if not self.egl.eglInitialize(display, None, None) or not self.egl.eglBindAPI(EGL_OPENGL_API):
            unsupported("EGL has no OpenGL for this device")
        context = c_void_p(self.egl.eglCreateContext(display, None, None, None))
        if not context or not self.egl.eglMakeCurrent(display, None, None, context):
            unsupported("EGL makes no context without a window")

    def call(self, name: str, *arguments: Any, result: Any = c_int) -> Any:
        found = self.egl.eglGetProcAddress(name.encode()) or unsupported(f"EGL has no {name}")
        return CFUNCTYPE(result)(found)(*arguments)

    def is_first_of_cuda(self, device: c_void_p) -> bool:
        ordinal = c_ssize_t(-1)
        self.call("eglQueryDeviceAttribEXT", device, EGL_CUDA_DEVICE, byref(ordinal))
        return ordinal.value == 0

    def make_buffer(self) -> c_uint:
        name = c_uint()
        self.call("glGenBuffers", 1, byref(name))
        self.call("glBindBuffer", GL_ARRAY_BUFFER, name)
        self.call("glBufferData", GL_ARRAY_BUFFER, c_ssize_t(MIB), None, GL_DYNAMIC_DRAW)
        assert self.call("glGetError") == 0
        return name


def register_buffers(unregisters: bool) -> None:
    cuda = Cuda()
    driver, opengl = cuda.driver, OpenGL(cuda)

    def borrow() -> None:
        name, resource = opengl.make_buffer(), c_void_p()
        succeed(driver.cuGraphicsGLRegisterBuffer(byref(resource), name, 0))  # planted: kept-registration
        if unregisters:
            succeed(driver.cuGraphicsUnregisterResource(resource))
            opengl.call("glDeleteBuffers", 1, byref(name))

    cuda.run_frames(borrow)
    announce(rounds=STEPS, allocations=STEPS, allocated_bytes=STEPS * MIB)


if __name__ == "__main__":
    chosen({
        "memory": lambda: import_memory(destroys=True),
        "kept_memory": lambda: import_memory(destroys=False),
        "semaphore": lambda: share_semaphore(destroys=True),
        "kept_semaphore": lambda: share_semaphore(destroys=False),
        "registration": lambda: register_buffers(unregisters=True),
        "kept_registration": lambda: register_buffers(unregisters=False),
    })()
