"""Check for optional dependencies: heavy libraries that only some users need."""

from importlib.util import find_spec

from halfpint.utils.errors import HalfpintError


def require_extra(feature: str, module: str, extra: str) -> None:
    """Raise unless `module` is installed. `feature` names the setting or file that needs it."""
    if not find_spec(module):
        remedy = f"Run pip install {module}, or install halfpint[{extra}]."
        raise HalfpintError(f"{feature}: this needs {module}. {remedy}")
