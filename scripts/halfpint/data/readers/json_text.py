"""Parse the JSON in a user's file."""

import json
from typing import Any

from halfpint.data.input_file import InputFile
from halfpint.utils.errors import HalfpintError


def parse_json(file: InputFile, text: str, line: int) -> Any:
    """Parse text that starts at this line of the file, or raise with the line of the fault."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise HalfpintError(
            f"{file}, line {line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Give one object a line, or one JSON document."
        ) from None
