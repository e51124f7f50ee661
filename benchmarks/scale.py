"""Measure the workflow's data stages and the start of training, on a large generated corpus.

example:
  python benchmarks/scale.py /scratch/scale --pairs 1000000 10000000

It needs about 1.2 GB of disk for each million pairs. A corpus that is there already is kept.
"""

import json
import shutil
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from common import make_parser, print_heading, print_row

from halfpint.formats import layout
from halfpint.utils.hardware import available_cores, cpu_name

HALFPINT = Path(sys.executable).with_name("halfpint")
WORDS = 60_000
CHUNK_PAIRS = 100_000
VOWELS = {"en": "aeiou", "de": "aeiouaeiouäöü"}


def make_words(random: np.random.Generator, vowels: str) -> np.ndarray:
    """Return made-up words in order of frequency, with the more frequent ones shorter."""
    syllables = [a + b + c for a in "bdfghklmnprstvw" for b in vowels for c in ("", "n", "r", "s")]
    lengths = 1 + np.searchsorted([100, 8_000], np.arange(WORDS))
    return np.array(["".join(random.choice(syllables, count)) for count in lengths], dtype=object)


def generate_corpus(folder: Path, pairs: int) -> None:
    """Write a corpus of 20 to 25 Zipf-distributed words a side, enough to make pairs distinct."""
    random = np.random.default_rng(0)
    for language, vowels in VOWELS.items():
        words, partial = make_words(random, vowels), folder / "partial"
        with partial.open("w", encoding="utf-8") as text:
            for start in range(0, pairs, CHUNK_PAIRS):
                count = min(CHUNK_PAIRS, pairs - start)
                rows = words[(WORDS ** random.random((count, 25))).astype(int) - 1].tolist()
                lengths = random.integers(20, 26, count).tolist()
                text.writelines(
                    f"{' '.join(row[:length])}.\n"
                    for row, length in zip(rows, lengths, strict=True)
                )
        partial.rename(folder / f"corpus.{language}")


def run(folder: Path, *arguments: object, until: str | None = None) -> tuple[float, dict[str, int]]:
    """Run the workflow, or until it logs `until`. Return seconds, and peak bytes by stage."""
    peaks: dict[str, int] = defaultdict(int)
    log, start = folder / "log", time.perf_counter()
    with log.open("wb") as output:
        process = psutil.Popen(
            [HALFPINT, "run", "--verbose", *arguments], cwd=folder, stdout=output, stderr=output
        )
    while process.poll() is None:
        with suppress(psutil.Error):
            children = process.children(recursive=True)
            for child in children:
                if (words := child.cmdline())[1:4] == ["-u", "-m", "halfpint"]:
                    peaks[words[4]] = max(peaks[words[4]], child.memory_info().rss)
            if until and until in log.read_text():
                for member in [process, *children]:
                    member.kill()
        time.sleep(0.25)
    if process.returncode and not (until and until in log.read_text()):
        sys.exit(f"the run failed: see {log}")
    return time.perf_counter() - start, peaks


def measure(folder: Path, pairs: int) -> dict[str, str]:
    """Return the table's column for a corpus of this size."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "corpus.de").exists():
        generate_corpus(folder, pairs)
    shutil.rmtree(folder / "results", ignore_errors=True)
    # Small updates: what is measured is the wait for the first one, not its length.
    train = {"updates": 1000, "batch_tokens": 1000, "checkpoint_every": 1}
    config = {
        "languages": {"source": "en", "target": "de"},
        "data": {"train": [{"source": "corpus.en", "target": "corpus.de"}]},
        "students": {"student": {"train": train}},
    }
    (folder / "config.yaml").write_text(json.dumps(config))

    encoded = layout.ENCODED / layout.IDS
    stages = {target: run(folder, target) for target in ("corpus", "vocab", encoded)}
    cleaning, vocabulary, encoding = (seconds for seconds, _ in stages.values())
    starting, training_peaks = run(folder, "student", until="tokens/s")
    run(folder, "student", until="left\nupdate")  # By its second line, it has a checkpoint.
    resuming, _ = run(folder, "student", until="tokens/s")
    peaks = {name: size for _, sizes in stages.values() for name, size in sizes.items()}
    peaks |= training_peaks
    files = (folder / "results").rglob("*")
    return {
        "Cleaning, s": f"{cleaning:.0f}",
        "Encoding, s": f"{encoding:.0f}",
        "Both, pairs/s": f"{pairs / (cleaning + encoding):,.0f}",
        "Vocabulary, s": f"{vocabulary:.0f}",
        **{f"Peak of `{name}`, MB": f"{size / 1e6:,.0f}" for name, size in peaks.items()},
        "To the first update, s": f"{starting:.1f}",
        "The same on resuming, s": f"{resuming:.1f}",
        "Dry run, s": f"{run(folder, '--dry-run')[0]:.1f}",
        "Text, MB": f"{sum(path.stat().st_size for path in folder.glob('corpus.*')) / 1e6:,.0f}",
        "Run's folder, MB": f"{sum(path.stat().st_size for path in files) / 1e6:,.0f}",
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000_000, 10_000_000])
    args = parser.parse_args()
    columns = [measure(args.folder / str(pairs), pairs) for pairs in args.pairs]
    print(f"{cpu_name()}, {available_cores()} cores")
    print_heading("pairs", *(f"{pairs:,}" for pairs in args.pairs))
    for name in columns[0]:
        print_row(name, *(column.get(name, "") for column in columns))


if __name__ == "__main__":
    main()
