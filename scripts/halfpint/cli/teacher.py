"""Describe, fine-tune, test or time a teacher. Run it in a run's folder; `describe` comes first.

example:
  halfpint teacher describe --settings '{"languages": {"source": "en", "target": "de"},
      "teacher": {"kind": "huggingface", "name": "google-t5/t5-small"}}'
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.teachers import HuggingFaceTeacher, TeacherSettings
from halfpint.formats import layout
from halfpint.teachers import examination, kinds
from halfpint.utils.logging import info


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    describe = actions.add_parser(
        "describe", help="check it, fine-tune it if asked, and write its card"
    )
    translate = actions.add_parser("translate", help="translate a test set")
    translate.add_argument("--input", type=Path, required=True, metavar="FILE")
    time = actions.add_parser("time", help="measure its speed on one thread of the CPU")
    time.add_argument("--input", type=Path, nargs="+", required=True, metavar="FILE")
    time.add_argument("--latency-sentences", type=positive, default=200, metavar="N")
    for action in (describe, translate, time):
        add_settings(action, TeacherSettings)
    for action in (describe, translate):
        action.add_argument("--threads", type=positive, default=1, metavar="N")
    for action in (translate, time):
        action.add_argument("--engine", default="auto", help="for a halfpint model")
        action.add_argument("--beam", type=positive, default=1, metavar="N")
        action.add_argument("--output", type=Path, required=True, metavar="FILE")
    args = parser.parse_args(argv)

    if args.action == "describe":
        _describe(args.settings, args.threads)
    elif args.action == "translate":
        teacher = kinds.open_teacher(
            args.settings, Path(), args.threads, gpu=True, engine=args.engine
        )
        examination.translate_file(teacher, args.beam, args.input, args.output)
    else:
        teacher = kinds.open_teacher(args.settings, Path(), 1, gpu=False, engine=args.engine)
        examination.time_teacher(
            teacher, args.beam, args.input, args.latency_sentences, args.output
        )


def _describe(settings: TeacherSettings, threads: int) -> None:
    config = settings.teacher
    if isinstance(config, HuggingFaceTeacher) and config.train:
        from halfpint.teachers.huggingface.finetuning import finetune

        card = finetune(config, settings, Path(), layout.teacher_checkpoint(settings.role), threads)
    else:
        card = kinds.describe(settings, Path())
    card.save(Path(), settings.role)
    info(f"{settings.role}: {card.name}")
