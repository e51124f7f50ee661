"""What the config points to: checked before any job, and known from then on by its checksum."""

from pathlib import Path

from halfpint.config.data import Languages
from halfpint.config.schema import Config
from halfpint.config.teachers import CommandTeacher, HalfpintTeacher, HuggingFaceTeacher
from halfpint.data.filtering import expected_languages
from halfpint.data.language_filter import language_test
from halfpint.data.sharding import STREAMS
from halfpint.formats.model_file import UNDETERMINED, ModelFile
from halfpint.pipeline.checksums import Checksums
from halfpint.pipeline.exportable import require_exportable
from halfpint.pipeline.volume import require_within_limit
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra
from halfpint.utils.files import sha256_of_folder
from halfpint.utils.languages import base_language
from halfpint.utils.logging import warn

RELATIVE = "Relative paths start at the config's folder."


def data_checksums(config: Config, known: Checksums) -> dict[str, str]:
    """By each file's key in the config."""
    checksums = {}
    for key, file in config.data.files():
        if file.path is None:
            checksums[key] = str(file.sha256).lower()
            continue
        _require_file(key, file.path)
        require_within_limit(key, file.path)
        checksums[key] = known.of(file.path)
        if file.sha256 and file.sha256.lower() != checksums[key]:
            raise HalfpintError(
                f"{key}: {file.path} has sha256 {checksums[key]}, not the config's. "
                "Copy the file again, or correct the config."
            )
    return checksums


def model_checksums(config: Config, run_folder: Path, known: Checksums) -> dict[str, str]:
    """By the key that names each model. Its languages, shape and vocabulary must fit its use."""
    checksums, vocabularies, shapes = {}, {}, {}

    def load(key: str, path: Path) -> ModelFile:
        _require_file(key, path)
        _require_outside(key, path, run_folder)
        try:
            model = ModelFile.load(path)
        except HalfpintError as error:
            raise HalfpintError(f"{key}: {error}") from None
        checksums[key], vocabularies[key] = known.of(path), model.vocabulary.sha256
        shapes[key] = model.architecture
        return model

    if config.vocab.from_model:
        load("vocab.from", config.vocab.from_model)
        checksums["vocab.from"] = vocabularies["vocab.from"]
    for role, teacher in config.teachers.items():
        if isinstance(teacher, HalfpintTeacher):
            model = load(f"{role}.path", teacher.path)
            if misfit := _other_languages(model, config.languages_of(role)):
                raise HalfpintError(f"{role}.path: {teacher.path} {misfit}. Choose another model.")
        elif isinstance(teacher, HuggingFaceTeacher) and teacher.folder:
            _require_file(f"{role}.name", teacher.folder / "config.json")
            _require_outside(f"{role}.name", teacher.folder, run_folder)
            checksums[f"{role}.name"] = sha256_of_folder(teacher.folder, known.of)
        elif isinstance(teacher, CommandTeacher) and teacher.folder and not teacher.folder.is_dir():
            raise HalfpintError(f"{role}.folder: {teacher.folder} is not a folder. {RELATIVE}")
    for name, student in config.students.items():
        if student.init_from:
            key = f"students.{name}.init_from"
            model = load(key, student.init_from)
            if misfit := _other_languages(model, config.languages):
                warn(f"{key}: {student.init_from} {misfit}. Training has to teach it the new pair.")
            if keys := student.model.differences(model.architecture):
                raise HalfpintError(
                    f"students.{name}.model: {student.init_from} has another {', '.join(keys)}, "
                    "and a student keeps the shape of its init_from. Remove model."
                )
    if config.distill.word_level:
        _require_one_vocabulary(config, vocabularies)
    require_exportable(config, shapes)
    return checksums


def check_extras(config: Config) -> None:
    for role, teacher in config.teachers.items():
        if teacher.kind == "huggingface":
            require_extra(f"{role}.kind", "transformers", "huggingface")
    if any(target == "ctranslate2" for _, target in config.exports):
        require_extra("export", "ctranslate2", "ctranslate2")
    if config.data.clean.language_filter:
        require_extra("data.clean.language_filter", "py3langid", "language-filter")
        for stream in STREAMS:
            for language in expected_languages(config.data, config.languages, stream):
                language_test(language)


def _require_file(key: str, path: Path) -> None:
    if not path.is_file():
        raise HalfpintError(f"{key}: {path} is not a file. {RELATIVE}")


def _require_outside(key: str, path: Path, run_folder: Path) -> None:
    if path.resolve().is_relative_to(run_folder.resolve()):
        raise HalfpintError(
            f"{key}: {path} lies in this run's own folder, where the run may replace it. "
            "Give the new run another name, or copy the model elsewhere."
        )


def _other_languages(model: ModelFile, wanted: Languages) -> str | None:
    own, needed = (model.source_language, model.target_language), (wanted.source, wanted.target)
    both = zip(map(base_language, own), map(base_language, needed), strict=True)
    if all(stated in (asked, UNDETERMINED) for stated, asked in both):
        return None
    return f"translates {' to '.join(own)}, not {' to '.join(needed)}"


def _require_one_vocabulary(config: Config, vocabularies: dict[str, str]) -> None:
    runs = vocabularies.get("vocab.from", "learned")
    for name, student in config.students.items():
        own = vocabularies.get(f"students.{name}.init_from", runs)
        if own == vocabularies.get("teacher.path", runs):
            continue
        if student.init_from:
            origin = "keeps the vocabulary of its init_from"
            remedy = "Use a teacher with that vocabulary (one of kind train follows vocab.from)"
        else:
            origin, remedy = "has the run's vocabulary", "Point vocab.from at the teacher's file"
        raise HalfpintError(
            "distill.word_level: it compares distributions over one vocabulary, but student "
            f"{name} {origin}, and the teacher has another. {remedy}, or remove this key."
        )
