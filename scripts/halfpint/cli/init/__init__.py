"""Look at your files, and write a config that suits them and this machine.

It reads TMX, XLIFF, PO, MO, TSV, CSV, xlsx, JSON Lines, Parquet and WMT's XML, and pairs of
plain-text, SGML or JSON resource files, also compressed, in an archive or in a folder.
A file that is named `dev`, `valid` or `test` is used for that.
Plain text with no partner, or with `mono` in its name, is monolingual text, to pre-train on.
The languages are detected from the files, unless --source and --target name them.

With --from, the config compresses that model, and text in its source language is enough.

examples:
  halfpint init --from Helsinki-NLP/opus-mt-en-de my-english.txt --max-bytes 20MB
  halfpint init memory.tmx
  halfpint init train.en train.de test.en test.de
  halfpint init memory.tmx news.en wiki.de
  halfpint init strings.xlsx --source en --target de --columns Original Final
"""

import argparse
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from pydantic import ByteSize, TypeAdapter, ValidationError

from halfpint.cli.arguments import add_corpus_options, command_parser, corpus_options
from halfpint.cli.config_options import LOCAL_CONFIG
from halfpint.cli.init.config_text import opening_lines
from halfpint.cli.init.discovery import CorpusEntry, Split, discover_corpora, monolingual_entries
from halfpint.cli.init.parent import Parent
from halfpint.cli.init.preview import preview_corpus
from halfpint.cli.init.proposal import FEW_PAIRS, Text, Texts, choose_sizing, training_lines
from halfpint.config.data import Languages
from halfpint.config.loading import format_validation_error
from halfpint.data.dedup import HELD_OUT_SHARE
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

MIN_PAIRS = 3  # One each to train, validate and test on.
MIN_VALIDATION_PAIRS = 100
MAX_CORPORA_WITH_EXAMPLES = 6
MAX_NAMED_CORPORA = 3
UNITS = {split: "lines" if split.startswith("mono") else "pairs" for split in get_args(Split)}


def main(argv: list[str]) -> None:
    args = _parser().parse_intermixed_args(argv)
    if args.output.exists() or args.output.is_symlink():
        raise HalfpintError(f"{args.output} exists, and is left as it is. Choose another --output.")
    if not args.model and (args.max_bytes or args.deploy):
        raise HalfpintError(
            "--max-bytes and --deploy choose how to cut a model. Name it with --from."
        )
    if args.model and args.mono_target:
        raise HalfpintError("a parent learns nothing from --mono-target. Leave that out.")
    parent = Parent.load(args.model, args.max_bytes, args.deploy) if args.model else None
    languages, corpora = _discover(args, parent)

    words_by_split = dict.fromkeys(get_args(Split), 0.0)
    counts_by_split: dict[Split, dict[str, int]] = {split: {} for split in get_args(Split)}
    for index, corpus in enumerate(corpora):
        count, words = preview_corpus(corpus, languages, examples=index < MAX_CORPORA_WITH_EXAMPLES)
        counts_by_split[corpus.split][corpus.name] = count
        words_by_split[corpus.split] += words
    counts = {split: sum(by_name.values()) for split, by_name in counts_by_split.items()}
    main_split: Split = (
        "mono.source"
        if parent and counts_by_split["mono.source"] and not counts_by_split["train"]
        else "train"
    )
    if counts[main_split] < MIN_PAIRS:
        raise HalfpintError(
            f"there are {counts[main_split]} usable {UNITS[main_split]} to train on. Add more. A "
            "file with `dev`, `valid` or `test` in its name is not trained on."
        )

    splits: list[Split] = ["train", "mono.source", "mono.target"]
    texts = Texts(*(Text(counts[split], words_by_split[split]) for split in splits))
    folder = args.output.parent
    lines = list(opening_lines(languages, corpora, counts, folder))
    if parent:
        lines += ["", *parent.config_lines(folder, has_references=main_split == "train")]
        outlook = f".\n{parent.description}"
    else:
        sizing = choose_sizing(texts)
        lines += training_lines(languages, texts, sizing)
        outlook = ". For the other way, delete it, and give --source and --target.\n"
        trained = "Training the student" if texts.synthetic.lines else "Training"
        outlook += f"{trained} takes {sizing.duration}."
    folder.mkdir(parents=True, exist_ok=True)
    with args.output.open("x", encoding="utf-8") as config:
        config.writelines(f"{line}\n" for line in lines)

    print("In short:", *_summarize(counts_by_split, main_split), sep="\n  ", flush=True)
    _warn_of_little_text(texts, has_parent=bool(parent))
    if not parent:
        _note_unused_text(texts)
    if texts.parallel.lines and (texts.source.lines or texts.target.lines) and not counts["valid"]:
        _warn_of_small_validation_set(counts["train"], has_parent=bool(parent))
    flags = [] if args.output == LOCAL_CONFIG else ["--configfile", str(args.output)]
    info(
        f"wrote {args.output}, for {languages.source} to {languages.target}{outlook} "
        f"Start it with:\n  {shlex.join(['halfpint', 'run', *flags])}"
    )


def _discover(
    args: argparse.Namespace, parent: Parent | None
) -> tuple[Languages, list[CorpusEntry]]:
    given = args.source, args.target
    source, target = parent.languages(*given) if parent else given
    try:
        options = corpus_options(args)
        languages, corpora = discover_corpora(
            args.files, source, target, options, has_parent=bool(parent)
        )
        corpora += monolingual_entries(args.mono_source, "source", options)
        return languages, corpora + monolingual_entries(args.mono_target, "target", options)
    except ValidationError as error:
        problem = format_validation_error(error.errors()[0])
        raise HalfpintError(f"--{problem.removeprefix('file.')}") from None


def _summarize(counts_by_split: dict[Split, dict[str, int]], main_split: Split) -> Iterator[str]:
    """Yield a line for each split, that says which corpora make it up."""
    for split, counts in counts_by_split.items():
        if counts:
            names = ", ".join(list(counts)[:MAX_NAMED_CORPORA])
            more = len(counts) - MAX_NAMED_CORPORA
            origin = f"{names} and {more:,} more" if more > 0 else names
            yield f"{split}: {sum(counts.values()):,} usable {UNITS[split]}, from {origin}"
        elif split in ("valid", "test"):
            yield f"{split}: held out of {main_split}"


def _warn_of_little_text(texts: Texts, *, has_parent: bool) -> None:
    count = texts.parallel.lines + texts.source.lines * has_parent
    if count < FEW_PAIRS and has_parent:
        warn(
            f"{count:,} sentences are few: the student relearns from these alone what the cut "
            "takes away. Add more source text, or keep the parent whole with `halfpint binarize`."
        )
    elif count < FEW_PAIRS and not texts.pretrains:
        warn(
            f"{count:,} pairs are too few to train a useful model from scratch. Give init more "
            "text in the target language, fine-tune a trained model (`init_from`), or have a "
            "Hugging Face teacher translate more text (`teacher`). The config shows the last two."
        )
    elif count < FEW_PAIRS and not texts.back_translates:
        warn(
            "with so few pairs, back-translation gains more than pre-training alone. Add "
            "monolingual text in the target language, as --mono-target."
        )


def _note_unused_text(texts: Texts) -> None:
    remedies = {"source": "teacher", "target": "back_translation"}
    for side in texts.unused_sides:
        reason = "with so many pairs it is unlikely to repay its training time"
        if getattr(texts, side).lines < texts.parallel.lines:
            reason = "it has fewer lines than there are pairs"
        info(
            f"the config uses the monolingual {side} text only for the vocabulary, as {reason}. "
            f"To train on it, add `{remedies[side]}: {{kind: train}}`."
        )


def _warn_of_small_validation_set(pair_count: int, *, has_parent: bool) -> None:
    if (size := max(1, int(pair_count * HELD_OUT_SHARE))) < MIN_VALIDATION_PAIRS:
        remedy = "Add a file named `dev`"
        if has_parent:
            remedy += (
                ", or put `test` in the name of these pairs' file, to score on them and validate "
                "on the source text"
            )
        warn(
            f"the validation set is held out of your {pair_count:,} pairs, and gets {size}: too "
            f"few to choose a model by. {remedy}."
        )


def _byte_count(text: str) -> int:
    with suppress(ValidationError):
        if size := int(TypeAdapter(ByteSize).validate_python(text)):
            return size
    raise argparse.ArgumentTypeError(f"{text!r} is no size. Give one as in 20MB, 512KiB or 900000")


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--source", metavar="LANG", help="the language to translate from")
    parser.add_argument("--target", metavar="LANG", help="the language to translate into")
    for side in ("source", "target"):
        parser.add_argument(
            f"--mono-{side}",
            type=Path,
            nargs="+",
            action="extend",
            default=[],
            metavar="FILE",
            help=f"text in the {side} language, with no translation",
        )
    parser.add_argument("--output", type=Path, default=LOCAL_CONFIG, metavar="FILE")
    group = parser.add_argument_group("to compress a model")
    group.add_argument(
        "--from", dest="model", type=Path, metavar="MODEL", help="a hub name, a folder or a file"
    )
    group.add_argument(
        "--max-bytes", type=_byte_count, metavar="N", help="as in 20MB; default: a tenth of fp32"
    )
    group.add_argument(
        "--deploy", choices=["bergamot", "ctranslate2", "marian"], help="also export it for this"
    )
    add_corpus_options(parser)
    return parser
