"""A thin ctypes binding of the stand-in, for its own tests, or of a real driver."""

import ctypes
import struct

import numpy as np

SUCCESS = 0
INVALID_VALUE = 1
OUT_OF_MEMORY = 2
NOT_INITIALIZED = 3
STUB_LIBRARY = 34
NO_DEVICE = 100
INVALID_DEVICE = 101
INVALID_IMAGE = 200
INVALID_CONTEXT = 201
NO_BINARY_FOR_GPU = 209
INVALID_PTX = 218
UNSUPPORTED_PTX_VERSION = 222
INVALID_HANDLE = 400
NOT_FOUND = 500
NOT_READY = 600
ILLEGAL_ADDRESS = 700
MISALIGNED_ADDRESS = 716
LAUNCH_FAILED = 719
NOT_SUPPORTED = 801
CAPTURE_UNSUPPORTED = 900
CAPTURE_INVALIDATED = 901
CAPTURE_UNJOINED = 904
CAPTURE_ISOLATION = 905
CAPTURE_IMPLICIT = 906

NON_BLOCKING = 1
PER_THREAD_STREAM = 2


class DriverError(Exception):
    pass


class Driver:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.is_standin = hasattr(self.library, "standin_count")
        if self.is_standin:
            self.library.standin_count.restype = ctypes.c_int64
            self.library.standin_calls.restype = ctypes.c_int64
            self.library.standin_last_report.restype = ctypes.c_char_p

    def status(self, name, *arguments):
        def convert(value):
            if isinstance(value, np.ndarray):
                return ctypes.c_void_p(value.ctypes.data)
            return ctypes.c_uint64(value) if isinstance(value, int) else value

        return getattr(self.library, name)(*map(convert, arguments))

    def call(self, name, *arguments):
        if status := self.status(name, *arguments):
            raise DriverError(f"{name} gave {status}: {self.report}")

    def get(self, name, *arguments):
        """Calls a function whose first parameter is its result."""
        result = np.zeros(1, np.uint64)
        self.call(name, result, *arguments)
        return int(result[0])

    def refusal(self, name, *arguments):
        """The status of such a function."""
        return self.status(name, np.zeros(1, np.uint64), *arguments)

    def set(self, setting, value):
        self.library.standin_set(setting.encode(), ctypes.c_int64(value))

    def count(self, counter):
        return self.library.standin_count(counter.encode())

    @property
    def report(self):
        return self.library.standin_last_report().decode() if self.is_standin else ""

    def start(self, device=0):
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.get("cuDevicePrimaryCtxRetain", device))

    def upload(self, array):
        pointer = self.get("cuMemAlloc_v2", array.nbytes)
        self.call("cuMemcpyHtoD_v2", pointer, array, array.nbytes)
        return pointer

    def download(self, pointer, count, dtype=np.int32):
        array = np.empty(count, dtype)
        self.call("cuMemcpyDtoH_v2", array, pointer, array.nbytes)
        return array

    def pinned(self, count):
        pointer = self.get("cuMemAllocHost_v2", 4 * count)
        return np.ctypeslib.as_array((ctypes.c_int32 * count).from_address(pointer))

    def function(self, image, name):
        return self.get("cuModuleGetFunction", self.get("cuModuleLoadData", image), name.encode())

    def launch(self, function, arguments, *, attributes=(), **shape):
        """An argument is an integer, of which the kernel takes the low bytes, or a struct's.

        An attribute is its number and then its values.
        """
        values = [np.array(each) for each in arguments]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        shape = {"grid": (1, 1, 1), "threads": 1, "shared": 0, "stream": 0} | shape
        sizes = (*shape["grid"], shape["threads"], 1, 1, shape["shared"])
        if not attributes:
            return self.status("cuLaunchKernel", function, *sizes, shape["stream"], pointers, None)
        packed = b"".join(
            struct.pack(f"I4x{len(each) - 1}I", *each).ljust(72, b"\0") for each in attributes
        )
        table = np.frombuffer(packed, np.uint8)
        config = struct.pack("7IPPI4x", *sizes, shape["stream"], table.ctypes.data, len(attributes))
        return self.status(
            "cuLaunchKernelEx", np.frombuffer(config, np.uint8), function, pointers, None
        )

    def run(self, image, name, arguments, **shape):
        """Runs a kernel on copies of the arrays, copies them back, and returns the status."""
        on_device = [
            self.upload(each) if isinstance(each, np.ndarray) else each for each in arguments
        ]
        status = self.launch(self.function(image, name), on_device, **shape)
        status = status or self.status("cuCtxSynchronize")
        for array, pointer in zip(arguments, on_device, strict=True):
            if status == SUCCESS and isinstance(array, np.ndarray):
                self.call("cuMemcpyDtoH_v2", array, pointer, array.nbytes)
        return status
