"""The note that marks a folder as an export. It also holds what other formats have no place for."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sha256_of

MANIFEST = "halfpint.json"


class Manifest(BaseModel):
    engine: str
    languages: tuple[str, str]
    files: list[str]
    sha256: dict[str, str] = {}

    def wrote(self, path: Path) -> bool:
        """Whether this file is the export's, and has not been changed since."""
        checksum = self.sha256.get(path.name)
        return path.name in self.files and (not checksum or checksum == sha256_of(path))

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        path = folder / MANIFEST
        try:
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else None
        except ValidationError:
            raise HalfpintError(f"{path} is not as halfpint wrote it. Move it away.") from None
