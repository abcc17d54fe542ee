"""A stand-in for NVIDIA's driver, libcuda, so that the real numba-cuda runs with no card.

Everything above the driver is real: the compiler, the linker, the packing of arguments, and the
exceptions. Below it, device memory is host memory at addresses that the host cannot read, and a
launch unpacks its arguments and runs the kernel's Python on our emulator. No machine code runs.

The driver is found when numba.cuda is imported, so a test with this needs a process of its own.
"""
# ruff: noqa: N802, N815

import ctypes
import itertools
import os
import subprocess
import traceback
from collections import Counter
from ctypes import CFUNCTYPE, c_char_p, c_float, c_int, c_uint, c_uint64, c_void_p

import numpy as np

_SHIM = """
void *(*find)(const char *);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    *function = find(name);
    if (status) *status = 0;
    return 0;
}
"""
_FAR = 1 << 56  # no process has memory here
_INVALID_VALUE, _OUT_OF_MEMORY, _NOT_SUPPORTED = 1, 2, 801
_STICKY = {700, 702, 714, 716, 719}


def built(folder):
    """The environment of a process that finds the stand-in."""
    (folder / "shim.c").write_text(_SHIM)
    options = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"]
    subprocess.run(["cc", *options, "shim.c"], cwd=folder, check=True)
    (folder / "libcuda.so").symlink_to("libcuda.so.1")
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


def put(address, value, kind=c_uint64):
    kind.from_address(address).value = value


def get(address, kind=c_uint64):
    return kind.from_address(address).value


class Driver:
    """Its `cu` methods are the driver's functions. Each gives an error code, or None."""

    def __init__(self, version=13050, capability=(8, 0)):
        self.version, self.capability = version, capability
        self.free_bytes = 1 << 30
        self.ordinal_of_pointers = 0
        self.failing = {}  # error codes, by function
        self.spoiled_by = None
        self.calls = Counter()
        self.order = []
        self._memory, self._contexts, self._functions = {}, [], {}
        self._texts = {}
        self._handles = itertools.count(0x1000, 0x10)
        self._find = CFUNCTYPE(c_void_p, c_char_p)(self._address_of)
        self._library = ctypes.CDLL("libcuda.so.1")
        c_void_p.in_dll(self._library, "find").value = ctypes.cast(self._find, c_void_p).value

    def _address_of(self, name):
        name = name.decode()
        if name not in self._functions:
            signature = CFUNCTYPE(c_int, *[c_uint64] * 6)
            self._functions[name] = signature(lambda *args: self._call(name, args))
        return ctypes.cast(self._functions[name], c_void_p).value

    def _call(self, name, args):
        self.calls[name] += 1
        self.order.append(name)
        if self.spoiled_by and name.startswith(("cuMem", "cuLaunch", "cuCtxSync", "cuEvent")):
            return self.spoiled_by
        if code := self.failing.get(name):
            self.spoiled_by = code if code in _STICKY else None
            return code
        try:
            method = getattr(self, name)
            return method(*args[: method.__code__.co_argcount - 1]) or 0
        except Exception:  # it cannot pass through C
            traceback.print_exc()
            return _NOT_SUPPORTED

    def _nothing(self):
        pass

    def _new_handle(self, out):
        put(out, next(self._handles))

    def _zero(self, out):
        put(out, 0, c_int)

    cuInit = cuCtxSynchronize = cuStreamSynchronize = cuEventRecord = cuEventDestroy = _nothing
    cuLibraryUnload = cuDevicePrimaryCtxRelease = cuStreamDestroy = _nothing
    cuLibraryLoadData = cuLibraryGetKernel = cuEventCreate = cuStreamCreate = _new_handle
    cuDeviceGet = cuCtxGetDevice = cuKernelGetAttribute = _zero

    def cuDriverGetVersion(self, out):
        put(out, self.version, c_int)

    def cuGetErrorName(self, code, out):
        from cuda.bindings.driver import CUresult

        name = CUresult(code & 0xFFFF).name.encode()
        put(out, ctypes.addressof(self._texts.setdefault(name, ctypes.create_string_buffer(name))))

    cuGetErrorString = cuGetErrorName

    def cuDeviceGetCount(self, out):
        put(out, 1, c_int)

    def cuDeviceGetName(self, out):
        ctypes.memmove(out, b"Stand-in\0", 9)

    def cuDeviceGetUuid(self, out):
        ctypes.memset(out, 7, 16)

    def cuDeviceGetAttribute(self, out, which):
        put(out, dict(zip((75, 76), self.capability, strict=True)).get(which & 0xFFFF, 0), c_int)

    def cuDevicePrimaryCtxRetain(self, out):
        put(out, 0xC0)

    def cuCtxGetCurrent(self, out):
        put(out, self._contexts[-1] if self._contexts else 0)

    def cuCtxSetCurrent(self, context):
        self._contexts[-1:] = [context] if context else []

    def cuCtxPushCurrent(self, context):
        self._contexts.append(context)

    def cuCtxPopCurrent(self, out):
        put(out, self._contexts.pop())

    def cuEventElapsedTime(self, out):
        put(out, 1.0, c_float)

    def cuPointerGetAttribute(self, out):
        put(out, self.ordinal_of_pointers, c_int)

    # Memory

    def cuMemGetInfo(self, free, total):
        put(free, self.free_bytes)
        put(total, 1 << 30)

    def cuMemAlloc(self, out, size):
        if size > self.free_bytes:
            return _OUT_OF_MEMORY
        spare = np.full(size + 256, 0xFF, np.uint8)
        memory = spare[-spare.ctypes.data % 256 :][:size]
        self._memory[memory.ctypes.data + _FAR] = memory
        self.free_bytes -= size
        return put(out, memory.ctypes.data + _FAR)

    def cuMemFree(self, address):
        self.free_bytes += self._memory.pop(address).size

    def _holds(self, address, size):
        return any(at <= address <= at + m.size - size for at, m in list(self._memory.items()))

    def _copy(self, to, source, size, *on_device):
        if not all(self._holds(address, size) for address in on_device):
            return _INVALID_VALUE
        ctypes.memmove(to % _FAR, source % _FAR, size)
        return None

    def cuMemcpyHtoD(self, to, source, size):
        return self._copy(to, source, size, to)

    def cuMemcpyDtoH(self, to, source, size):
        return self._copy(to, source, size, source)

    def cuMemcpyDtoD(self, to, source, size):
        return self._copy(to, source, size, to, source)

    cuMemcpyHtoDAsync, cuMemcpyDtoHAsync = cuMemcpyHtoD, cuMemcpyDtoH

    # Launches

    def cuLaunchKernelEx(self, config, _, parameters):
        from numba import cuda
        from numba.cuda.np.numpy_support import as_dtype

        from kernelkit.arch import DEFAULT_ARCH
        from kernelkit.emulator import compile_kernel

        kernel = _launching_kernel()
        places = (get(parameters + 8 * at) for at in itertools.count())

        def unpacked(kind):
            if not hasattr(kind, "ndim"):
                dtype = np.dtype(as_dtype(kind))
                parts = 2 if dtype.kind == "c" else 1
                size = dtype.itemsize // parts
                data = b"".join(ctypes.string_at(next(places), size) for _ in range(parts))
                return np.frombuffer(data, dtype)[0]
            *_, address = (get(next(places)) for _ in range(5))
            shape, strides = (
                [get(next(places), ctypes.c_int64) for _ in range(kind.ndim)] for _ in "ab"
            )
            if not all(shape):
                return np.empty(shape, as_dtype(kind.dtype))
            assert self._holds(address, 1), "a kernel was given memory that is not the device's"
            return np.asarray(_Memory(address - _FAR, shape, strides, as_dtype(kind.dtype)))

        args = [unpacked(kind) for kind in kernel.argument_types]
        sizes = tuple(get(config + 4 * at, c_uint) for at in range(7))
        compiled = compile_kernel(cuda.jit(kernel.py_func), args)
        compiled.launch(sizes[:3], sizes[3:6], args, DEFAULT_ARCH, sizes[6])


def _launching_kernel():
    """A handle leads only to machine code, so look for numba-cuda's object among the callers."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return next(frame.f_locals["self"] for frame in frames if frame.f_code.co_name == "launch")


class _Memory:
    def __init__(self, address, shape, strides, dtype):
        self.__array_interface__ = {
            "data": (address, False),
            "shape": tuple(shape),
            "strides": tuple(strides),
            "typestr": np.dtype(dtype).str,
            "version": 3,
        }
