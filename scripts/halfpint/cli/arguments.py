"""Define the options and checks that several subcommands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halfpint.utils.errors import HalfpintError

if TYPE_CHECKING:
    from halfpint.config.section import Section

CORPUS_OPTIONS = ("columns", "encoding", "separator", "quotes", "sheet", "member", "drafts")


def command_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    """Return a parser for the subcommand that `module` is named after."""
    return argparse.ArgumentParser(
        prog=f"halfpint {module.rpartition('.')[2]}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def protect_model(model: Path, output: Path | None) -> None:
    """Refuse an output path that would overwrite the model."""
    if output and output.exists() and output.samefile(model):
        raise HalfpintError(
            f"{output} holds the model, and would be lost. Choose another --output."
        )


def add_decoding_options(parser: argparse.ArgumentParser, threads: int | None = None) -> None:
    dtype_help = "auto is int8 for a binarized file, and fp32 for others"
    parser.add_argument("--dtype", default="auto", metavar="auto|fp32|bf16|int8", help=dtype_help)
    engine_help = "auto is native, unless it is not built"
    parser.add_argument("--engine", default="auto", metavar="auto|native|torch", help=engine_help)
    parser.add_argument(
        "--beam",
        type=positive,
        default=1,
        metavar="N",
        help="beam size; default: 1, greedy. For a DAG, 1 is lookahead and more is joint Viterbi",
    )
    parser.add_argument(
        "--batch-size", type=positive, default=32, metavar="N", help="in sentences; default: 32"
    )
    threads_help = f"default: {threads or 'all usable cores'}"
    parser.add_argument("--threads", type=positive, default=threads, metavar="N", help=threads_help)


def add_terminology_options(parser: argparse.ArgumentParser, **keys: Any) -> None:
    glossary_help = "terms and their translations, as TBX or in any corpus format"
    parser.add_argument("--glossary", type=Path, metavar="FILE", help=glossary_help, **keys)
    memory_help = "approved translations of whole sentences, in any corpus format"
    parser.add_argument("--memory", type=Path, metavar="FILE", help=memory_help, **keys)


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("corpus options, for files where detection fails")
    group.add_argument("--columns", nargs=2, metavar=("SOURCE", "TARGET"))
    group.add_argument("--quotes", choices=["true", "false"])
    for option in ("encoding", "separator", "sheet", "member"):
        group.add_argument(f"--{option}")
    group.add_argument("--drafts", action="store_true", help="take unapproved translations too")


def corpus_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return those of `add_corpus_options`' options that were given, as a config has them."""
    from pydantic import ValidationError

    from halfpint.config.corpora import BilingualFile
    from halfpint.config.loading import format_validation_error

    given = {key: getattr(args, key) for key in CORPUS_OPTIONS if getattr(args, key)}
    try:
        settings = BilingualFile.model_validate({"file": "any", **given})
    except ValidationError as error:
        problem = format_validation_error(error.errors()[0])
        raise HalfpintError(f"--{problem.removeprefix('file.')}") from None
    options = settings.model_dump(mode="json", include=set(given))
    return options | ({"encoding": settings.file.encoding} if args.encoding else {})


def add_settings(
    parser: argparse.ArgumentParser, section: "type[Section]", option: str = "--settings"
) -> None:
    """Add a required option that takes a job's settings as JSON."""

    def parse(text: str) -> "Section":
        from pydantic import ValidationError

        from halfpint.config.loading import format_validation_error

        try:
            return section.model_validate_json(
                Path(text[1:]).read_bytes() if text[:1] == "@" else text
            )
        except ValidationError as error:
            problems = (format_validation_error(e).removeprefix(": ") for e in error.errors())
            raise HalfpintError(f"{option}: {' '.join(problems)}") from None

    parser.add_argument(
        option,
        type=parse,
        required=True,
        metavar="JSON",
        help="the stage's part of the config, or @FILE; `halfpint run -n -p` prints it",
    )
