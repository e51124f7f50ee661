"""Read files that hold both languages. Each family of formats has a module here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from halfpint.config.corpora import BilingualFile

Pair = tuple[str, str]
# A translation unit maps labels (language codes, column headings or keys) to parallel texts.
Unit = Mapping[str, str]


@dataclass
class ReadContext:
    """A `ReadContext` holds a reader's settings, and collects what it reports to the user."""

    settings: BilingualFile
    languages: Pair
    strict: bool = False  # Raise on an invalid row, and do not skip it.
    warnings: list[str] = field(default_factory=list)
    # What was read as source and target: `columns 2 and 3`, `en-GB and de-DE`, or two file names.
    selected_columns: list[str] = field(default_factory=list)
    selected_labels: list[Pair] = field(default_factory=list)  # Those of units, as they are.
    drafts: Counter[str] = field(default_factory=Counter)  # This file's, by why they are drafts.
    holds_terms: bool = False  # A glossary may well have a side of codes and names.
    keeps_layout: bool = False  # Whether targets keep their line breaks and columns.

    def accepts(self, draft_reason: str | None) -> bool:
        """Return whether to take a translation. A draft that is left out is counted."""
        if draft_reason and not self.settings.drafts:
            self.drafts[draft_reason] += 1
            return False
        return True
