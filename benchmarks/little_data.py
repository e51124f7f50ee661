"""Measure what monolingual text gains a student that has only Multi30k's first pairs.

example:
  python benchmarks/little_data.py 3000

Each arm of little_data.yaml runs on one thread, up to its fp32 student, in results/little-PAIRS.
Its minutes are those of all the jobs that the student depends on, even if another arm ran them.
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path

from common import make_parser, print_heading, print_row

from halfpint import Translator
from halfpint.config.loading import load_config, read_yaml
from halfpint.data.corpora import read_pairs
from halfpint.formats import layout
from halfpint.formats.variants import FP32
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_json, write_json, write_tsv
from halfpint.utils.hardware import cpu_name

MULTI30K = Path(__file__).parents[1] / "config/multi30k-distill.yaml"
STUDENT = layout.model("student", FP32)


def main() -> None:
    arms_by_size = read_yaml(Path(__file__).with_suffix(".yaml"))
    parser = make_parser(__doc__)
    parser.add_argument("pairs", choices=list(map(str, arms_by_size)))
    parser.add_argument("arms", nargs="*", help="default: all")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    multi30k, name = load_config([MULTI30K]), f"little-{args.pairs}"
    languages, data = multi30k.languages, multi30k.data
    corpus, config_file = Path(f"results/{name}.en-de.tsv"), Path(f"results/{name}.json")
    write_tsv(corpus, islice(read_pairs(data.train[0], languages, []), int(args.pairs)))
    scored_sets = [list(read_pairs(x, languages, [])) for x in (data.valid, *data.test.values())]

    print(cpu_name())
    print_heading("pairs", "arm", "validation BLEU", "test BLEU", "CPU minutes")
    arms = {str(size): arms for size, arms in arms_by_size.items()}[args.pairs]
    for arm in args.arms or arms:
        files = read_yaml(MULTI30K)["data"] | {"train": [{"file": corpus.name}]}
        run_name = name
        if arm == "none":  # Not even its vocabulary sees the monolingual text.
            del files["mono"]
            run_name += "-none"
        config = {"name": run_name, "seed": args.seed, "languages": languages.pair.model_dump()}
        write_json(config_file, config | {"data": files} | arms[arm])
        command = ["halfpint", "run", "student", "--cores", "1", "--configfile", config_file]
        subprocess.run([sys.executable, "-m", *command], check=True, stdout=sys.stderr)

        folder = Path("results", run_name)
        scores = [f"{bleu(folder / STUDENT, pairs):.2f}" for pairs in scored_sets]
        print_row(args.pairs, arm, *scores, f"{seconds_to_make(STUDENT, folder) / 60:.1f}")


def bleu(model: Path, pairs: list[tuple[str, str]]) -> float:
    sources, references = zip(*pairs, strict=True)
    translations = Translator(model, threads=1).translate(sources)
    return Scorer(references, "de").scores(translations)["bleu"]


def seconds_to_make(output: Path, folder: Path) -> float:
    """Return the time of the job that wrote `output`, and of all those that it depends on."""
    records = [read_json(path) for path in (folder / "records").rglob("*.json")]
    needed, seconds = {str(output)}, 0.0
    while makers := [record for record in records if needed & record["outputs"].keys()]:
        for record in makers:
            records.remove(record)
            needed |= record["inputs"].keys()
            seconds += record["seconds"]
    return seconds


if __name__ == "__main__":
    main()
