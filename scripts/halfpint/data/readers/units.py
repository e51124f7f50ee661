"""Take the run's source and target from each translation unit of a file."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair, ReadContext, Unit
from halfpint.data.readers.labels import (
    MissingSidesError,
    choose_sides,
    language_of,
    match_columns,
    missing_sides_error,
)
from halfpint.data.readers.path_languages import check_path_languages
from halfpint.utils.languages import script_of

MAX_SKIPPED_SHARE = 0.2  # Skipping more of a file's units gives a warning.


def pairs_from_units(
    units: Iterable[Unit], file: InputFile, context: ReadContext
) -> Iterator[Pair]:
    """Yield each unit's source and target. Skip a unit if either is missing or empty."""
    columns, languages = context.settings.columns, context.languages
    sides_by_labels: dict[Sequence[str], Pair | None] = {}
    unit_count = kept_count = 0
    context.drafts.clear()
    for unit in units:
        if (labels := tuple(unit)) not in sides_by_labels:
            sides = match_columns(labels, columns) if columns else choose_sides(labels, languages)
            sides_by_labels[labels] = sides
            if sides and not columns and not any(language_of(side, languages) for side in sides):
                check_path_languages(file, languages, has_roles=True)
        unit_count += 1
        if (sides := sides_by_labels[labels]) and unit[sides[0]] and unit[sides[1]]:
            kept_count += 1
            yield unit[sides[0]], unit[sides[1]]
    chosen = list(dict.fromkeys(filter(None, sides_by_labels.values())))
    counts = ", ".join(f"{count:,} {reason}" for reason, count in context.drafts.most_common())
    advice = f"Drafts were left out ({counts}). To take them too, set `drafts: true`."
    if not kept_count and chosen and counts:
        raise MissingSidesError(f"{file} holds no finished translations. {advice}")
    if not kept_count:
        raise missing_sides_error(file, context, () if chosen else chain(*sides_by_labels))
    context.selected_columns += map(" and ".join, chosen)
    context.selected_labels += chosen
    if kept_count < (1 - MAX_SKIPPED_SHARE) * unit_count:
        skipped = f"{unit_count - kept_count:,} of {unit_count:,}"
        warning = f"{file}: {skipped} entries are unfinished, or lack a language."
        context.warnings.append(f"{warning} {advice}" if counts else warning)


def warn_of_mixed_scripts(context: ReadContext) -> None:
    """Warn if, over all the files of a corpus, one side's labels stand for several scripts."""
    for side in map(dict.fromkeys, zip(*context.selected_labels, strict=True)):
        if len({script_of(code) for label in side if (code := language_of(label))}) > 1:
            context.warnings.append(
                f"{context.settings.name}: {' and '.join(side)} were read as one language, though "
                "their scripts differ. Name one of them under `languages`."
            )
