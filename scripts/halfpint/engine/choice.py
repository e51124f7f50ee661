"""Which engine does a job."""

from halfpint.engine import native
from halfpint.messages import HalfpintError


def choose_engine(wanted: str) -> str:
    if wanted == "auto":
        return "native" if native.is_built() else "torch"
    if wanted == "native" and not native.is_built():
        raise HalfpintError(native.HOW_TO_BUILD)
    return wanted
