"""The heavy libraries that only some users need."""

from importlib.util import find_spec

from halfpint.utils.errors import HalfpintError


def require_extra(asker: str, module: str, extra: str) -> None:
    if not find_spec(module):
        raise HalfpintError(
            f"{asker}: this needs {module}. Run pip install {module}, or install halfpint[{extra}]."
        )
