"""Score model files and ready translations on any test set. It needs no run, and changes nothing.

Each system is compared with the first, and a difference within the noise is a tie. The test set
is two files, or one --source that holds both languages, in any format that a corpus may have.

examples:
  halfpint evaluate --model old.safetensors --model new.safetensors --source a.en --reference a.de
  halfpint evaluate --hypothesis vendor.de --model new.safetensors --source a.tmx --format latex
"""

import argparse
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from halfpint.cli.arguments import (
    add_corpus_options,
    add_decoding_options,
    command_parser,
    corpus_options,
)
from halfpint.cli.init.discovery import UnknownLanguagesError, discover_corpora
from halfpint.config.corpora import BilingualFile, TextFile
from halfpint.config.data import Languages
from halfpint.config.loading import format_validation_error
from halfpint.config.preflight import for_languages, language_mismatch
from halfpint.data.archives import is_archive
from halfpint.data.bilingual import is_plain_text
from halfpint.data.file_names import languages_in_names
from halfpint.data.input_file import InputFile
from halfpint.data.swap_detection import main_script, unexpected_script
from halfpint.data.test_sets import TestSet, read_bilingual_set, read_hypotheses, read_parallel_set
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED
from halfpint.inference.translator import Translator
from halfpint.metrics.latency import MAX_TIMED_LINES, time_translators
from halfpint.metrics.scoring import Scorer
from halfpint.report.comparison import FORMATS, System, compare
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

LATENCY_SENTENCES = 200


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if not args.systems:
        parser.error("give at least one --model or --hypothesis")
    if len(args.reference) > 1:
        parser.error("give one --reference: scoring against several is not supported")
    args.reference = next(iter(args.reference), None)
    translators = {
        path: Translator(path, args.dtype, args.engine, args.threads)
        for kind, path in args.systems
        if kind == "model"
    }
    try:
        options = corpus_options(args)
        languages = _languages(args, translators, options)
        test = _read_test_set(args, languages, options)
        encoding = {key: options[key] for key in options.keys() & {"encoding"}}
        ready = {
            path: read_hypotheses(TextFile(path=path, **encoding), test)
            for kind, path in args.systems
            if kind == "hypothesis"
        }
    except ValidationError as error:
        raise HalfpintError(f"--{format_validation_error(error.errors()[0])}") from None
    _check_scripts(test, translators)

    models = _run_models(translators, test.sources, args)
    systems = [
        models[path] if kind == "model" else System(str(path), ready[path])
        for kind, path in args.systems
    ]
    scorer = Scorer(test.references, languages.target, args.tokenize or _tokenizer(test, languages))
    comparison = compare(systems, test.sources, scorer)
    texts = {"the reference": test.references} | {str(path): ready[path] for path in ready}
    comparison["notes"] += [
        f"{name} is not in Unicode's form NFC, so some words cannot match those of other files."
        for name, lines in texts.items()
        if not all(unicodedata.is_normalized("NFC", line) for line in lines)
    ]
    copying_chrf = scorer.scores(test.sources)["chrf"]
    comparison["notes"] += [
        f"{row['model']} is no closer to the reference than the source is. Check the languages."
        for row in comparison["systems"]
        if row["chrf"] <= copying_chrf
    ]
    print(FORMATS[args.format]({"languages": languages.model_dump()} | comparison))


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(__name__, __doc__)
    for kind, meaning in (("model", "a model file"), ("hypothesis", "one translation a line")):
        parser.add_argument(
            f"--{kind}",
            dest="systems",
            action="extend",
            nargs="+",
            type=lambda text, kind=kind: (kind, Path(text)),  # type: ignore[misc]
            metavar="FILE",
            help=f"{meaning}; give any number",
        )
    parser.add_argument("--source", type=Path, required=True, metavar="FILE")
    parser.add_argument("--reference", type=Path, action="append", default=[], metavar="FILE")
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.add_argument(
        "--languages", nargs=2, metavar=("SOURCE", "TARGET"), help="default: the first model's"
    )
    parser.add_argument(
        "--tokenize",
        choices=["13a", "intl", "char", "zh", "none"],
        help="BLEU's tokenizer; default: by the target language",
    )
    add_decoding_options(parser, threads=1)
    add_corpus_options(parser)
    return parser


def _tokenizer(test: TestSet, languages: Languages) -> str | None:
    """Return BLEU's tokenizer for references of an unknown language that 13a would not split."""
    is_unspaced = main_script(test.references) in (
        "CJK",
        "HANGUL",
        "THAI",
        "LAO",
        "KHMER",
        "MYANMAR",
    )
    return "char" if languages.target == UNDETERMINED and is_unspaced else None


def _is_bilingual(args: argparse.Namespace) -> bool:
    return args.reference in (None, args.source)


def _languages(
    args: argparse.Namespace, translators: dict[Path, Translator], options: dict[str, Any]
) -> Languages:
    """Return the test set's languages, and raise if a model has others."""
    for path in filter(None, [args.source, args.reference]):
        if not path.exists():
            raise HalfpintError(f"{path} does not exist. Check the path.")
    models = [translator.model for translator in translators.values()]
    stated = [(model.source_language, model.target_language) for model in models]
    if _is_bilingual(args) and _is_one_language(args.source, options):
        raise HalfpintError(
            f"{args.source} holds one language. Give its translation as --reference."
        )
    if args.languages:
        stated, origin = [args.languages], "--languages says"
    elif _is_bilingual(args):
        origin = "the first model does"
        if all(model.bidirectional_pair for model in models):
            languages = _languages_in_file(args.source, options)
            stated, origin = [(languages.source, languages.target)], f"{args.source} says"
    elif named := languages_in_names(TextFile(path=args.source), TextFile(path=args.reference)):
        stated, origin = [named], f"the names {args.source.name} and {args.reference.name} say"
    else:
        origin = "the first model does"
    source, target = next(
        (pair for pair in stated if not {UNDETERMINED, MULTIPLE} & {*pair}), [UNDETERMINED] * 2
    )
    languages = Languages(source=source, target=target)
    for path, translator in translators.items():
        translator.model = for_languages(translator.model, languages)
        if (pair := translator.model.bidirectional_pair) and target == UNDETERMINED:
            raise HalfpintError(
                f"{path} translates {' and '.join(pair)} both ways, and the files' names do not "
                f"say which. Give the direction, as in --languages {' '.join(pair)}."
            )
        if mismatch := language_mismatch(translator.model, languages):
            raise HalfpintError(
                f"{path} {mismatch}, as {origin}. Give a model and a test set of the same "
                "languages, or correct them with --languages."
            )
    return languages


def _is_one_language(path: Path, options: dict[str, Any]) -> bool:
    """Return whether this is plain text. An option such as --separator says that it is not."""
    if is_archive(path) or options.keys() - {"encoding"}:
        return False
    return is_plain_text(InputFile(path, **options))


def _languages_in_file(path: Path, options: dict[str, Any]) -> Languages:
    try:
        return discover_corpora([path], None, None, options)[0]
    except UnknownLanguagesError:
        raise HalfpintError(
            f"{path} does not name just two languages. Give them, as in --languages en de."
        ) from None


def _read_test_set(
    args: argparse.Namespace, languages: Languages, options: dict[str, Any]
) -> TestSet:
    warnings: list[str] = []
    if _is_bilingual(args):
        settings = BilingualFile.model_validate({"file": str(args.source), **options})
        test = read_bilingual_set(settings, languages, warnings)
    else:
        encoding = options.get("encoding", "utf-8")
        files = (TextFile(path=path, encoding=encoding) for path in (args.source, args.reference))
        test = read_parallel_set(next(files), next(files), warnings)
    for warning in warnings:
        warn(warning)
    return test


def _check_scripts(test: TestSet, translators: dict[Path, Translator]) -> None:
    """Raise if a model's languages are written in other scripts than the test set is."""
    for path, translator in translators.items():
        source, target = translator.model.source_language, translator.model.target_language
        sides = ("sources", test.sources, source), ("references", test.references, target)
        for side, lines, language in sides:
            if script := unexpected_script(lines, language):
                raise HalfpintError(
                    f"{path} translates {source} to {target}, but the {side} are in {script} "
                    "script. Give a model and a test set of the same languages."
                )


def _run_models(
    translators: dict[Path, Translator], sources: list[str], args: argparse.Namespace
) -> dict[Path, System]:
    """Translate the sources with each model, and time the models against each other."""
    timed_lines = list(filter(None, sources))[:MAX_TIMED_LINES]
    decoding = args.batch_size, args.beam
    timings = time_translators(
        list(translators.values()), timed_lines, *decoding, LATENCY_SENTENCES
    )
    systems = {}
    for (path, translator), timing in zip(translators.items(), timings, strict=True):
        del timing["peak_memory_mb"]  # All the models share this process.
        facts = {"bytes": path.stat().st_size, "dtype": translator.dtype} | timing
        systems[path] = System(str(path), translator.translate(sources, *decoding), facts)
    return systems
