"""Decide an imported model's languages, from the user's options and from what its files state."""

import re
from dataclasses import replace

from babel import Locale
from langcodes import standardize_tag, tag_is_valid

from halfpint.formats.model_file import MULTIPLE, UNDETERMINED, ModelFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language

Stated = tuple[object, object]  # What a model's files call its source and its target.


def with_languages(
    model: ModelFile, stated: Stated, source: str | None, target: str | None
) -> ModelFile:
    """Return the model with its languages. `target` chooses one, if its vocabulary has tags."""
    model = replace(model, source_language=source or _single_language(stated[0]))
    if not (tags := model.vocabulary.target_tags()):
        return replace(model, target_language=target or _single_language(stated[1]))
    only_target = next(iter(tags)) if len(tags) == 1 else None
    model = replace(model, target_language=MULTIPLE)
    try:
        return model.for_target(target or only_target) if target or only_target else model
    except HalfpintError as error:
        raise HalfpintError(f"--target: this model {error}. Choose one of its targets.") from None


def in_firefox_name(name: str) -> Stated:
    """Return the pair in `model.ende.intgemm…`, or in `enzh_hant`, `zh_hanten` or `hbsen`."""
    if not (match := re.match(r"model\.([a-z_-]{4,20})\.intgemm", name)):
        return None, None
    pair = match[1]
    splits = [(pair[:cut].strip("-"), pair[cut:].strip("-")) for cut in range(2, len(pair) - 1)]
    known = [split for split in splits if UNDETERMINED not in map(_single_language, split)]
    # All of Firefox's pairs have English, which settles where to cut.
    return min(known, key=lambda split: "en" not in split, default=(None, None))


def _single_language(code: object) -> str:
    """Return the standard form of a code, or `und` for a group such as `gmw` or `ROMANCE`."""
    if not (isinstance(code, str) and tag_is_valid(code := code.replace("_", "-"))):
        return UNDETERMINED
    is_language = base_language(code) in Locale("en").languages and base_language(code) != MULTIPLE
    # The standard form of Serbo-Croatian's code is that of Serbian.
    return code if code == "hbs" else standardize_tag(code) if is_language else UNDETERMINED
