"""A LuaJIT state with Tycho inside this process, and Python's DLPack protocol on top of bare tensors."""

import ctypes
import faulthandler
import gc
import importlib
import sys
import unittest
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p, py_object

# A capsule keeps the pointer to its name, so these must stay alive.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
Deleter = ctypes.CFUNCTYPE(None, c_void_p)
DELETER_OFFSET = 16

# Two runtimes that wait for each other would hang the whole suite. This fails instead, and shows each thread's calls.
faulthandler.dump_traceback_later(100, exit=True)


def skip(reason):
    print(reason)
    sys.exit(77)


def require(name, oldest):
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        skip(f"{sys.executable} cannot import {name}: {error}")
    if tuple(int(part) for part in module.__version__.split(".")[:2]) < oldest:
        skip(f"{sys.executable} has {name} {module.__version__}, which is older than {oldest[0]}.{oldest[1]}")
    return module


def declare(library, name, result, *parameters):
    function = getattr(library, name)
    function.restype, function.argtypes = result, parameters
    return function


new_capsule = declare(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
open_capsule = declare(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = declare(ctypes.pythonapi, "PyCapsule_SetName", c_int, py_object, c_char_p)


class Counted:
    """Counts the calls of a tensor's deleter."""

    everlasting = []  # the callbacks, which a failed test may leave behind in a tensor

    def __init__(self, address):
        self.address, self.deletions = address, 0
        slot = c_void_p.from_address(address + DELETER_OFFSET)
        original = Deleter(slot.value)

        def count(tensor):
            self.deletions += 1
            original(tensor)

        self.everlasting.append(Deleter(count))
        slot.value = ctypes.cast(self.everlasting[-1], c_void_p).value


def take(producer, **arguments):
    """Takes a tensor from an object with __dlpack__."""
    capsule = producer.__dlpack__(max_version=(1, 1), **arguments)
    tensor = Counted(open_capsule(capsule, FRESH))
    rename_capsule(capsule, USED)
    return tensor


class Offer:
    """What from_dlpack takes. `export(stream)` gives the tensor's address, for the stream that the consumer names."""

    def __init__(self, export, device=(1, 0)):
        self.export, self.device, self.tensor = export, device, None

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **_):
        self.tensor = Counted(self.export(stream))
        return new_capsule(self.tensor.address, FRESH, None)


class Lua:
    """Calling it runs a chunk with numbers as its arguments, and returns its first result."""

    def __init__(self):
        # Modules take LuaJIT's functions from the global scope.
        self.api = ctypes.CDLL("libluajit-5.1.so.2", ctypes.RTLD_GLOBAL)
        self.state = declare(self.api, "luaL_newstate", c_void_p)()
        self.call("luaL_openlibs", None)
        self('tycho, probe = require("tycho"), require("tycho_probe")')

    def call(self, name, result, *arguments):
        function = getattr(self.api, name)
        function.restype = result
        return function(c_void_p(self.state), *arguments)

    def __call__(self, source, *numbers):
        self.call("lua_settop", None, 0)
        failed = self.call("luaL_loadstring", c_int, source.encode())
        for number in () if failed else numbers:
            self.call("lua_pushnumber", None, c_double(number))
        if failed or self.call("lua_pcall", c_int, len(numbers), 1, 0):
            raise RuntimeError(self.top())
        return self.top()

    def top(self):
        kind = self.call("lua_typename", c_char_p, self.call("lua_type", c_int, -1))
        if kind == b"table":
            return [self.entry(i + 1) for i in range(self.call("lua_objlen", c_size_t, -1))]
        if kind == b"string":
            return self.call("lua_tolstring", c_char_p, -1, None).decode()
        if kind == b"number":
            return self.call("lua_tonumber", c_double, -1)
        if kind == b"userdata":
            return self.call("lua_touserdata", c_void_p, -1)
        return bool(self.call("lua_toboolean", c_int, -1))

    def entry(self, position):
        self.call("lua_rawgeti", None, -1, position)
        value = self.top()
        self.call("lua_settop", None, -2)
        return value

    def close(self):
        if self.state:
            self.call("lua_close", None)
        self.state = None


class LuaTest(unittest.TestCase):
    """Each test gets a state of its own."""

    def setUp(self):
        self.lua = Lua()
        self.addCleanup(self.lua.close)

    def settle(self):
        """Lets every deleter run that can."""
        gc.collect()
        self.lua('collectgarbage() tycho.device():synchronize() tycho.device("cpu"):synchronize()')
