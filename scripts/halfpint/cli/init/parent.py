"""Load the model that `init --from` names, and write the part of the config that prunes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.cli.init.config_text import config_path, yaml_mapping, yaml_scalar
from halfpint.cli.init.cuts import Cut, choose_cut
from halfpint.converters.loading import as_model_file
from halfpint.data.download import cache_folder
from halfpint.formats import layout
from halfpint.formats.layout import ExportTarget
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED, ModelFile
from halfpint.utils.checksums import Checksums
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hub_names import is_hub_name
from halfpint.utils.languages import base_language

MIN_KEPT_SHARE = 0.1  # Of the parent's parameters. `init` warns of a deeper cut.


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
        model.architecture.family.require("prune", location, "Give --from a transformer")
        return cls(location, model, choose_cut(model, max_bytes, deploy), max_bytes, deploy)

    def languages(self, source: str | None, target: str | None) -> tuple[str | None, str | None]:
        """Return the given languages, or else the model's. None is left for the files to show."""
        try:
            model = self.model.for_target(target)
        except HalfpintError as error:
            raise HalfpintError(f"{self.location} {error}. Give one as --target.") from None
        own_source, own_target = (
            None if code in (MULTIPLE, UNDETERMINED) else code
            for code in (model.source_language, model.target_language)
        )
        if source and own_source and base_language(source) != base_language(own_source):
            raise HalfpintError(
                f"{self.location} translates from {own_source}, not {source}. Leave out --source."
            )
        return source or own_source, target or own_target

    @property
    def description(self) -> str:
        before = self.model.architecture.parameters
        kept = self.cut.prune.architecture(self.model.architecture).parameters
        caution = " That is little: expect a large loss." if kept < MIN_KEPT_SHARE * before else ""
        return (
            f"The student keeps {kept:,} of the parent's {before:,} "
            f"parameters, in at most {self.cut.bytes / 1e6:,.2f} MB.{caution}"
        )

    def config_lines(self, folder: Path, *, has_references: bool) -> Iterator[str]:
        """Yield all of the config that follows `data`."""
        name = self.location.as_posix()
        if not is_hub_name(self.location):
            name = config_path(self.location, folder)
            if not name.startswith((".", "/")):  # Once moved, `models/en-de` would be a hub name.
                name = f"./{name}"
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
            yield f"quantize: {{bits: [{self.cut.bits}]}}  # 8 bits would need a deeper cut."
        if self.deploy:
            yield f"export: [{self.deploy}]"
        if self.max_bytes:
            yield f"gates: {{max_bytes: {self.max_bytes}}}"
