"""A run's exports in the real engines, against halfpint's own translations. Needs `make peers`.

example:
  python benchmarks/exchange.py results/multi30k --test flickr2016
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import fmean

import peers
from tables import print_heading, print_row

from halfpint import Translator, layout
from halfpint.evaluation.metrics import Scorer
from halfpint.files import read_json, read_lines

# For each target: the engines, and the model of ours that each is compared with.
ENGINES = {
    "bergamot": [
        ("Bergamot", "int8", peers.bergamot),
        ("Bergamot, AVX2 forced", "int8", partial(peers.bergamot, avx2=True)),
        ("Bergamot, WebAssembly", "int8", peers.bergamot_wasm),
    ],
    "marian": [
        ("Marian", "fp32", lambda path, text: peers.marian_translate(path / "decoder.yml", text))
    ],
    "ctranslate2": [
        ("CTranslate2, float32", "fp32", partial(peers.ctranslate2, compute_type="float32")),
        ("CTranslate2, int8", "int8", partial(peers.ctranslate2, compute_type="int8")),
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("--test", required=True)
    args = parser.parse_args()

    summary = read_json(args.run / layout.SUMMARY_JSON)
    lines = list(read_lines(args.run / layout.test_source(args.test)))
    references = list(read_lines(args.run / layout.test_reference(args.test)))
    scorer = Scorer(references, summary["languages"]["target"])
    print_heading("student", "engine", "BLEU", "ours", "our BLEU", "equal lines")
    for export in summary["exports"]:
        for name, stage, translate in ENGINES[export["target"]]:
            ours = Translator(args.run / layout.model(export["student"], stage)).translate(lines)
            theirs = translate(args.run / export["folder"], lines)
            equal = fmean(a == b for a, b in zip(ours, theirs, strict=True))
            scores = f"{scorer.bleu(theirs):.2f}", stage, f"{scorer.bleu(ours):.2f}"
            print_row(export["student"], name, *scores, f"{equal:.1%}")


if __name__ == "__main__":
    main()
