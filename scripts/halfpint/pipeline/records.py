"""Read and write job records, which say how each file in a run's folder was made.

Every job's process imports this, so it needs only the standard library.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from halfpint import __version__
from halfpint.utils.checksums import Checksums, FileState
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, sorted_json, write_json

FORMAT_VERSION = 1
FILE_FIELDS = ("user_files", "inputs", "outputs")


@dataclass(frozen=True)
class Record:
    """A record holds a finished job's settings, and the files that it really read and wrote."""

    rule: str
    revision: int
    settings: dict[str, Any]
    # The settings have these files' checksums too. Here they are by path, for people to read.
    user_files: dict[str, FileState] = field(default_factory=dict)
    inputs: dict[str, FileState] = field(default_factory=dict)  # By path in the run's folder.
    outputs: dict[str, FileState] = field(default_factory=dict)
    # What the job wrote in each folder that people may add to. Other files there do not count.
    contents: dict[str, list[str]] = field(default_factory=dict)
    seconds: float = 0
    resumed: bool = False  # If so, `seconds` covers only the last part of the work.
    adopted: bool = False  # Whether the job ran before there were records.
    halfpint: str = __version__

    @property
    def key(self) -> str:
        """Return a hash of all that the outputs depend on. Equal keys mean equal work."""
        inputs = {path: state.sha256 for path, state in self.inputs.items()}
        return short_hash([self.rule, self.revision, self.settings, inputs])

    def has_intact_outputs(self, folder: Path, checksums: Checksums) -> bool:
        return all(
            checksums.of(folder / path, self.contents.get(path)) == state
            for path, state in self.outputs.items()
        )

    def to_json(self) -> dict[str, Any]:
        files = {
            name: {path: state._asdict() for path, state in getattr(self, name).items()}
            for name in FILE_FIELDS
        }
        return {"format_version": FORMAT_VERSION} | asdict(self) | files

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        fields = {name: document[name] for name in cls.__dataclass_fields__}
        for name in FILE_FIELDS:
            fields[name] = {path: FileState(**state) for path, state in fields[name].items()}
        fields["settings"] = dict(fields["settings"])
        return cls(**fields)

    def write(self, path: Path) -> None:
        write_json(path, self.to_json())

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return the record at `path`. One that is missing or damaged proves nothing: None."""
        try:
            document = read_json(path)
            if document["format_version"] > FORMAT_VERSION:
                raise HalfpintError(f"{path} was written by a newer halfpint. Upgrade halfpint.")
            return cls.from_json(document)
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None


def short_hash(value: object) -> str:
    return hashlib.sha256(sorted_json(value).encode()).hexdigest()[:16]
