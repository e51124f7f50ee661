"""Making a config's paths absolute, from the folder of the file that gave them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def anchor_paths(layer: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(path: str) -> str:
        return str(folder / (Path(path).expanduser() if path.startswith("~/") else path))

    def anchor(value: Any, keys: tuple[str, ...]) -> Any:
        match keys, value:
            case ("teacher" | "back_translation",), {"run": _} if "folder" not in value:
                return anchor({**value, "folder": "."}, keys)
            case _, Mapping():
                return {key: anchor(item, (*keys, key)) for key, item in value.items()}
            case _, list():
                return [anchor(item, keys) for item in value]
            case ("data", *_, "columns", "source" | "target"), _:
                return value
            case ("data", *_, "source" | "target" | "file" | "path"), str() if "://" not in value:
                return absolute(value)
            case ("vocab", "from") | ("students", _, "init_from"), str():
                return absolute(value)
            case ("teacher" | "back_translation", "path" | "folder"), str():
                return absolute(value)
            case ("teacher" | "back_translation", "name"), str() if value:
                # No name on the hub starts like a path.
                is_folder = value.startswith((".", "~/")) or (folder / value).is_dir()
                return absolute(value) if is_folder else value
        return value

    return {key: anchor(value, (key,)) for key, value in layer.items()}
