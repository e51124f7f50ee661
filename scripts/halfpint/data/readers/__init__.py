"""Readers of files that hold both languages: one module for each family of formats."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from halfpint.config.corpora import BilingualFile

Pair = tuple[str, str]
# Texts that translate each other, by their label: a language's code, a heading or a key.
Unit = Mapping[str, str]


@dataclass
class Reading:
    """What a reader is asked for, and what it has to tell."""

    settings: BilingualFile
    languages: Pair
    strict: bool = False  # Leave out no faulty row: it is an error.
    warnings: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)  # What it took for the two sides.
