"""Compare training throughput with Sockeye's: target tokens/s on the same shape, data, threads.

example:
  make benchmark-training RUN=results/multi30k

Both train `micro` on the run's pairs, with its vocabulary and the same dropout, label smoothing
and batch size, in fp32. Only real tokens count, not padding, and the first updates are not timed.
The two take turns, and a ratio compares figures of the same round.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import make_parser, median_and_range, print_heading, print_row

from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.formats.architecture import PRESETS
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.files import write_lines
from halfpint.utils.hardware import cpu_name

SHAPE = PRESETS["micro"]
BATCH_TOKENS = 2_000
BUCKET_WIDTHS = {"default buckets": 8, "narrow buckets": 2}  # Narrow ones pad less.
ENDLESS = 1_000_000  # The stopwatch ends each training.
STOPWATCH = Path(__file__).with_name("training_stopwatch.py")


def halfpint_arguments(scratch: Path, threads: int, optimizer: str) -> list[object]:
    train = {"updates": ENDLESS, "batch_tokens": BATCH_TOKENS, "optimizer": optimizer}
    settings = {
        "languages": {"source": "a", "target": "b"},
        "model": SHAPE,
        "train": train | {"precision": "fp32", "dropout": 0.1, "label_smoothing": 0.1},
    }
    return [
        *("train", "--settings", json.dumps(settings), "--threads", threads),
        *("--checkpoint", scratch / "checkpoint", "--output", scratch / "model"),
    ]


def sockeye_arguments(scratch: Path, pieces: int, bucket_width: int) -> list[object]:
    options = {
        "source": scratch / "source",
        "target": scratch / "target",
        "validation-source": scratch / "source.short",
        "validation-target": scratch / "target.short",
        "output": scratch / "sockeye",
        "num-layers": f"{SHAPE['encoder_layers']}:{SHAPE['decoder_layers']}",
        "decoder": "ssru_transformer",
        "transformer-model-size": SHAPE["width"],
        "transformer-attention-heads": SHAPE["heads"],
        "transformer-feed-forward-num-hidden": SHAPE["feed_forward"],
        "transformer-preprocess": "",
        "transformer-postprocess": "drn",
        "transformer-dropout-prepost": 0.1,
        "transformer-dropout-attention": 0,
        "transformer-dropout-act": 0,
        "label-smoothing": 0.1,
        "weight-tying-type": "src_trg_softmax",
        "pad-vocab-to-multiple-of": pieces,  # It would leave out the pieces that never occur.
        "batch-type": "word",
        "batch-size": BATCH_TOKENS,
        "bucket-width": bucket_width,
        "max-updates": ENDLESS,
        "decode-and-evaluate": 0,
    }
    switches = ["--use-cpu", "--shared-vocab", "--overwrite-output"]
    return [*switches, *(f"--{key}={value}" for key, value in options.items())]


def write_ids_as_words(run: Path, scratch: Path) -> None:
    """Write the encoded corpus with each id as a word, so that Sockeye sees the same tokens."""
    corpus = EncodedCorpus.open(run / layout.ENCODED)
    for side in (corpus.source, corpus.target):
        lines = [" ".join(map(str, side(pair)[:-1])) for pair in range(len(corpus))]
        write_lines(scratch / side.__name__, lines)
        write_lines(scratch / f"{side.__name__}.short", lines[:10])


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("run", type=Path, help="a run's folder, with its corpus encoded")
    parser.add_argument("--sockeye-python", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--updates", type=int, default=30, help="timed in each round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def tokens_per_second(python: object, system: str, arguments: list[object]) -> float:
        result = subprocess.run(
            list(map(str, [python, STOPWATCH.absolute(), system, args.updates, *arguments])),
            cwd=args.run,
            env=os.environ | {"OMP_NUM_THREADS": str(args.threads), "HALFPINT_DEVICE": "cpu"},
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode:
            sys.exit(result.stderr)
        return float(result.stdout.splitlines()[-1])

    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_ids_as_words(args.run, scratch)
        pieces = len(Vocabulary((args.run / layout.VOCABULARY).read_bytes()))
        systems = {
            f"Sockeye, Adam, {name}": (
                args.sockeye_python.absolute(),
                "sockeye",
                sockeye_arguments(scratch, pieces, width),
            )
            for name, width in BUCKET_WIDTHS.items()
        }
        for optimizer in ("muon", "adamw"):
            arguments = halfpint_arguments(scratch, args.threads, optimizer)
            systems[f"halfpint, {optimizer}"] = (sys.executable, "halfpint", arguments)
        rounds = [[tokens_per_second(*job) for job in systems.values()] for _ in range(args.rounds)]

    print(f"{cpu_name()}, {args.threads} threads, {pieces:,} pieces")
    print_heading("system", "target tokens/s", *(f"× {name}" for name in BUCKET_WIDTHS))
    for index, system in enumerate(systems):
        ratios = (
            [speeds[index] / speeds[peer] for speeds in rounds]
            for peer in range(len(BUCKET_WIDTHS))
        )
        throughput = median(speeds[index] for speeds in rounds)
        print_row(system, f"{throughput:,.0f}", *map(median_and_range, ratios))


if __name__ == "__main__":
    main()
