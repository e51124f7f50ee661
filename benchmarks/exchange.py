"""A run's exports in the real engines, against halfpint's own translations. Needs `make peers`.

example:
  python benchmarks/exchange.py results/benchmark --test flickr2016
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import peers
from engine_alone import bare
from tables import print_heading, print_row

from halfpint import Translator
from halfpint.converters.exporting import export_model
from halfpint.formats import layout
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_json, read_lines


def marian(folder: Path, lines: list[str]) -> list[str]:
    return peers.marian_translate(folder / "decoder.yml", lines)


# For each target: the engines, the model of ours that each is given, and the dtype of both.
ENGINES = {
    "bergamot": [
        ("Bergamot", "int8", "int8", peers.bergamot),
        ("Bergamot, AVX2 forced", "int8", "int8", partial(peers.bergamot, avx2=True)),
        ("Bergamot, WebAssembly", "int8", "int8", peers.bergamot_wasm),
    ],
    "marian": [("Marian", "fp32", "fp32", marian)],
    "ctranslate2": [
        ("CTranslate2", "fp32", "fp32", partial(peers.ctranslate2, compute_type="float32")),
        ("CTranslate2", "int8", "int8", partial(peers.ctranslate2, compute_type="int8")),
        ("CTranslate2", "fp32", "int8", partial(peers.ctranslate2, compute_type="int8")),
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
    print_heading("student", "engine", "file", "dtype", "BLEU", "our BLEU", "equal lines")
    for export in summary["exports"]:
        student, target = export["student"], export["target"]
        for name, stage, dtype, translate in ENGINES[target]:
            with TemporaryDirectory() as scratch:
                folder = args.run / export["folder"]
                if stage == "fp32":  # The workflow may have exported only the int8 file.
                    folder = Path(scratch)
                    export_model(args.run / layout.model(student, stage), target, folder, [])
                theirs = translate(folder, lines)
            ours = bare(Translator(args.run / layout.model(student, dtype)), lines)
            equal = fmean(a == b for a, b in zip(ours, theirs, strict=True))
            scores = (f"{scorer.bleu(own):.2f}" for own in (theirs, ours))
            print_row(student, name, stage, dtype, *scores, f"{equal:.1%}")


if __name__ == "__main__":
    main()
