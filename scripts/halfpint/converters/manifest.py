"""Define the manifest, which marks a folder as an export and holds what other formats cannot."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sha256_of

MANIFEST = "halfpint.json"


class Manifest(BaseModel):
    """A manifest lists an export's files, with their checksums and the model's languages."""

    engine: str
    languages: tuple[str, str]
    files: list[str]
    sha256: dict[str, str] = {}

    def matches(self, path: Path) -> bool:
        """Return whether the file belongs to this export, and is unmodified."""
        checksum = self.sha256.get(path.name)
        return path.name in self.files and (not checksum or checksum == sha256_of(path))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        path = folder / MANIFEST
        try:
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else None
        except ValidationError:
            raise HalfpintError(f"{path} is not as halfpint wrote it. Move it away.") from None
