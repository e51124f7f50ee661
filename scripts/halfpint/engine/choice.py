"""Which engine does a job."""

from halfpint.engine import native
from halfpint.messages import HalfpintError


def choose_engine(wanted: str, beam: int) -> str:
    if wanted == "auto":
        return "native" if native.is_built() and beam == 1 else "torch"
    if wanted == "native" and not native.is_built():
        raise HalfpintError(native.HOW_TO_BUILD)
    if wanted == "native" and beam > 1:
        raise HalfpintError(
            "the native engine has no beam search. Use beam 1, or engine auto or torch."
        )
    return wanted
