"""halfpint makes small, fast translation models for CPUs, and translates with them."""

from typing import TYPE_CHECKING, Any

from halfpint.utils.errors import HalfpintError

if TYPE_CHECKING:
    from halfpint.translator import Translator

__all__ = ["HalfpintError", "Translator"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import `Translator` on first use, so that `--help` starts without numpy."""
    if name == "Translator":
        from halfpint.translator import Translator

        return Translator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
