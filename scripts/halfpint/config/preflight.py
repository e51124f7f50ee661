"""Check the files that a config names before any job starts, and record their checksums."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from halfpint.config.data import Languages
from halfpint.config.schema import Config
from halfpint.formats import layout
from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED, ModelFile
from halfpint.utils.checksums import Checksums
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language

RELATIVE_PATHS = "Relative paths start at the config's folder."


class Preflight:
    """A `Preflight` records the user's files that the stages will read, as they check them.

    Rules identify a user's file by its checksum, so moving or touching it reruns nothing.
    """

    def __init__(self, config: Config, run_folder: Path) -> None:
        self.config = config
        self.run_folder = run_folder
        # These five are indexed by the config key that names the file.
        self.data_checksums: dict[str, str] = {}
        self.model_checksums: dict[str, str] = {}
        self.models: dict[str, ModelFile] = {}
        self.model_paths: dict[str, Path] = {}
        self.user_files: dict[str, dict[str, str]] = {}
        self.checksums = Checksums(run_folder / layout.CHECKSUM_CACHE)
        self._load = cache(ModelFile.load)  # Several students may share a large parent.

    def checksum(self, key: str, path: Path) -> str:
        """Return the SHA-256 of a file that `key` names, and note it for its job to verify."""
        if not (state := self.checksums.of(path)):
            raise HalfpintError(f"{key}: {path} is not a file. {RELATIVE_PATHS}")
        self.user_files.setdefault(key, {})[str(path)] = state.sha256
        return state.sha256

    def load_model(self, key: str, path: Path, languages: Languages) -> ModelFile:
        """Load the model file that the config names at `key`, for `languages`, and record it."""
        self.require_file(key, path)
        self.require_outside_run(key, path)
        try:
            model = self.models[key] = for_languages(self._load(path), languages)
        except HalfpintError as error:
            raise HalfpintError(f"{key}: {error}") from None
        if model.target_language == MULTIPLE and languages.target != MULTIPLE:
            raise HalfpintError(
                f"{key}: {path} has several targets, but not {languages.target}. "
                "Choose another model."
            )
        self.model_paths[key], self.model_checksums[key] = path, self.checksum(key, path)
        return model

    def parent_of(self, student: str) -> ModelFile:
        return self.models[parent_key(student)]

    def inherited_architecture(self, student: str) -> Architecture | None:
        """Return the shape that a student has from its parent, if it has one."""
        if not (settings := self.config.students[student]).init_from:
            return None
        return settings.architecture_from(self.parent_of(student).architecture)

    def require_file(self, key: str, path: Path) -> None:
        if not path.is_file():
            raise HalfpintError(f"{key}: {path} is not a file. {RELATIVE_PATHS}")

    def require_outside_run(self, key: str, path: Path) -> None:
        if path.resolve().is_relative_to(self.run_folder.resolve()):
            raise HalfpintError(
                f"{key}: {path} is inside this run's own folder, so the run may overwrite it. "
                "Give the new run another name, or copy the model elsewhere."
            )


def parent_key(student: str) -> str:
    return f"students.{student}.init_from"


def for_languages(model: ModelFile, languages: Languages) -> ModelFile:
    """Return a model of several targets set to this one, if it has it, and any other as it is."""
    with suppress(HalfpintError):
        return model.for_target(languages.target)
    return model


def language_mismatch(model: ModelFile, languages: Languages) -> str | None:
    """Describe how the model's language pair differs from `languages`, if it does."""
    actual = model.source_language, model.target_language
    expected = languages.source, languages.target
    sides = zip(map(base_language, actual), map(base_language, expected), strict=True)
    if all(code in (expected_code, UNDETERMINED) for code, expected_code in sides):
        return None
    return f"translates {' to '.join(actual)}, not {' to '.join(expected)}"
