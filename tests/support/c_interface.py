"""Call libhalfpint's C interface through ctypes."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path


def shared_library(folder):
    return folder / ("libhalfpint.dylib" if sys.platform == "darwin" else "libhalfpint.so")


class Options(ctypes.Structure):
    _fields_ = [
        *((name, c_char_p) for name in ("dtype", "kernel")),
        *((name, c_int) for name in ("threads", "beam", "batch_size", "no_shortlist")),
        ("reserved", c_size_t * 8),
    ]


class LibraryError(Exception):
    pass


class Library:
    def __init__(self, path):
        self.c = ctypes.CDLL(str(path))
        error, options = POINTER(c_void_p), POINTER(Options)
        for name, result, arguments in (
            ("open", c_void_p, [c_char_p, options, error]),
            ("open_memory", c_void_p, [c_char_p, c_size_t, options, error]),
            ("translate_to", c_void_p, [c_void_p, c_char_p, c_char_p, error]),
            ("source_language", c_char_p, [c_void_p]),
            ("version", c_char_p, []),
            ("free", None, [c_void_p]),
            ("close", None, [c_void_p]),
        ):
            function = getattr(self.c, f"halfpint_{name}")
            function.restype, function.argtypes = result, arguments

    def open(self, model, **settings):
        """Open a path, or a file's bytes."""
        options = byref(Options(**{key: _encoded(value) for key, value in settings.items()}))
        if isinstance(model, Path):
            return self._call(self.c.halfpint_open, bytes(model), options)
        return self._call(self.c.halfpint_open_memory, model, len(model), options)

    def translate(self, handle, text, to=None):
        return self._take(
            self._call(self.c.halfpint_translate_to, handle, _encoded(text), _encoded(to))
        )

    def translate_lines(self, model, lines, to=None, **settings):
        handle = self.open(model, **settings)
        try:
            return self.translate(handle, "\n".join(lines), to).split("\n")
        finally:
            self.c.halfpint_close(handle)

    def _call(self, function, *arguments):
        error = c_void_p(1)
        result = function(*arguments, byref(error))
        assert bool(result) != bool(error)
        if error:
            raise LibraryError(self._take(error))
        return result

    def _take(self, address):
        text = ctypes.string_at(address).decode()
        self.c.halfpint_free(address)
        return text


def _encoded(value):
    return value.encode() if isinstance(value, str) else value
