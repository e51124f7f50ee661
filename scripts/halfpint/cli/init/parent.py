"""Load the model that `init --from` names, and write the part of the config that prunes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.cli.init.config_text import config_path, yaml_mapping, yaml_scalar
from halfpint.cli.init.cuts import Cut, choose_cut
from halfpint.config.data import Languages
from halfpint.config.preflight import language_mismatch
from halfpint.converters.loading import as_model_file
from halfpint.data.download import cache_folder
from halfpint.formats import layout
from halfpint.formats.layout import ExportTarget
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED, ModelFile
from halfpint.utils.checksums import Checksums
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hub_names import is_hub_name


@dataclass(frozen=True)
class Parent:
    """A `Parent` is the model to compress, with the cut that was chosen for it."""

    location: Path
    model: ModelFile
    cut: Cut
    max_bytes: int | None
    deploy: ExportTarget | None

    @classmethod
    def load(cls, location: Path, max_bytes: int | None, deploy: ExportTarget | None) -> Self:
        if not (location.exists() or is_hub_name(location)):
            raise HalfpintError(
                f"--from: {location} does not exist. Give a model's file or folder, or its name on "
                "the hub, as in Helsinki-NLP/opus-mt-en-de."
            )
        checksums = Checksums(cache_folder() / layout.CHECKSUM_CACHE)
        model = ModelFile.load(as_model_file(location, checksums))
        return cls(location, model, choose_cut(model, max_bytes, deploy), max_bytes, deploy)

    @property
    def known_languages(self) -> list[str | None]:
        """Return the source and the target, with None for one that the model leaves open."""
        codes = self.model.source_language, self.model.target_language
        return [None if code in (MULTIPLE, UNDETERMINED) else code for code in codes]

    def check_languages(self, languages: Languages) -> None:
        try:
            model = self.model.for_target(languages.target)
        except HalfpintError as error:
            raise HalfpintError(
                f"{self.location} {error}. Change --target, or the model."
            ) from None
        if mismatch := language_mismatch(model, languages):
            raise HalfpintError(f"{self.location} {mismatch}. Change --source, or the model.")

    @property
    def description(self) -> str:
        before = self.model.architecture
        kept = self.cut.prune.architecture(before).parameters
        return (
            f"The student keeps {kept / 1e6:,.1f} of the parent's {before.parameters / 1e6:,.1f} "
            f"million parameters, in at most {self.cut.bytes / 1e6:,.2f} MB."
        )

    def config_lines(self, folder: Path, *, has_references: bool) -> Iterator[str]:
        """Yield all of the config that follows `data`."""
        location = self.location
        name = location.as_posix() if is_hub_name(location) else config_path(location, folder)
        yield "students:"
        yield "  student:"
        yield f"    init_from: {yaml_scalar(name)}"
        yield f"    # {self.description}"
        yield f"    prune: {yaml_mapping(self.cut.prune.model_dump(exclude_none=True))}"
        yield ""
        if has_references:
            yield "# The parent is adapted on data.train first. To skip that:"
            yield "# teacher: {kind: parent, train: false}"
        if self.cut.bits != 8:
            yield f"quantize: {{bits: [{self.cut.bits}]}}  # No cut fits at 8 bits."
        if self.deploy:
            yield f"export: [{self.deploy}]"
        if self.max_bytes:
            yield f"gates: {{max_bytes: {self.max_bytes}}}"
