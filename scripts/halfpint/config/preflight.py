"""Check the files that a config names before any job starts, and record their checksums."""

import time
from contextlib import suppress
from pathlib import Path

from halfpint.config.data import Languages
from halfpint.config.schema import Config
from halfpint.formats.model_file import UNDETERMINED, ModelFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, sha256_of, write_json
from halfpint.utils.languages import base_language

RELATIVE_PATHS = "Relative paths start at the config's folder."
# A file can change twice within one tick of the file system's clock, which may be this long.
TIMESTAMP_RESOLUTION_SECONDS = 2


class Preflight:
    """A `Preflight` records the user's files that the stages will read, as they check them.

    Rules identify a user's file by its checksum, so moving or touching it reruns nothing.
    """

    def __init__(self, config: Config, run_folder: Path) -> None:
        self.config = config
        self._run_folder = run_folder
        # These three are indexed by the config key that names the file.
        self.data_checksums: dict[str, str] = {}
        self.model_checksums: dict[str, str] = {}
        self.models: dict[str, ModelFile] = {}

        self._cache_file = run_folder / ".snakemake/checksums.json"
        self._old_cache = read_json(self._cache_file) if self._cache_file.exists() else {}
        self._new_cache: dict[str, str] = {}

    def checksum(self, path: Path) -> str:
        """Return the file's SHA-256, from the cache if the file has not changed since."""
        # The change time catches copies that preserve the modification time.
        status = path.stat()
        key = f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        is_cacheable = time.time() - status.st_ctime > TIMESTAMP_RESOLUTION_SECONDS
        checksum: str = self._old_cache.get(key) or sha256_of(path)
        if is_cacheable:
            self._new_cache[key] = checksum
        return checksum

    def save_checksums(self) -> None:
        if self._new_cache != self._old_cache:
            with suppress(PermissionError):  # One may look at somebody else's run.
                write_json(self._cache_file, self._new_cache)

    def load_model(self, key: str, path: Path) -> ModelFile:
        """Load the model file that the config names at `key`, and record it."""
        self.require_file(key, path)
        self.require_outside_run(key, path)
        try:
            self.models[key] = ModelFile.load(path)
        except HalfpintError as error:
            raise HalfpintError(f"{key}: {error}") from None
        self.model_checksums[key] = self.checksum(path)
        return self.models[key]

    def require_file(self, key: str, path: Path) -> None:
        if not path.is_file():
            raise HalfpintError(f"{key}: {path} is not a file. {RELATIVE_PATHS}")

    def require_outside_run(self, key: str, path: Path) -> None:
        if path.resolve().is_relative_to(self._run_folder.resolve()):
            raise HalfpintError(
                f"{key}: {path} is inside this run's own folder, so the run may overwrite it. "
                "Give the new run another name, or copy the model elsewhere."
            )


def language_mismatch(model: ModelFile, languages: Languages) -> str | None:
    """Describe how the model's language pair differs from `languages`, if it does."""
    actual = model.source_language, model.target_language
    expected = languages.source, languages.target
    sides = zip(map(base_language, actual), map(base_language, expected), strict=True)
    if all(code in (expected_code, UNDETERMINED) for code, expected_code in sides):
        return None
    return f"translates {' to '.join(actual)}, not {' to '.join(expected)}"
