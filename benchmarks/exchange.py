"""Translate with a run's exports in the real engines, and compare with halfpint.

example:
  python benchmarks/exchange.py results/benchmark --test flickr2016

It needs `make peers`.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
from common import make_parser, percent_equal, print_heading, print_row
from engine_alone import translate_raw

from halfpint import Translator
from halfpint.converters.exporting import export_model
from halfpint.formats import layout
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_json, read_lines


def marian_from_folder(folder: Path, lines: list[str]) -> list[str]:
    return peers.marian_translate(folder / "decoder.yml", lines)


# By export target: an engine's name, the model variant exported, the dtype, and how to run it.
ENGINES = {
    "bergamot": [
        ("Bergamot", "int8", "int8", peers.bergamot),
        ("Bergamot, AVX2 forced", "int8", "int8", partial(peers.bergamot, avx2=True)),
        ("Bergamot, WebAssembly", "int8", "int8", peers.bergamot_wasm),
    ],
    "marian": [("Marian", "fp32", "fp32", marian_from_folder)],
    "ctranslate2": [
        ("CTranslate2", "fp32", "fp32", partial(peers.ctranslate2, compute_type="float32")),
        ("CTranslate2", "int8", "int8", partial(peers.ctranslate2, compute_type="int8")),
        ("CTranslate2", "fp32", "int8", partial(peers.ctranslate2, compute_type="int8")),
    ],
}


def main() -> None:
    parser = make_parser(__doc__)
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
        for name, variant, dtype, translate in ENGINES[target]:
            with TemporaryDirectory() as scratch:
                folder = args.run / export["folder"]
                if variant == "fp32":  # The workflow may have exported only the int8 file.
                    folder = Path(scratch)
                    export_model(args.run / layout.model(student, variant), target, folder, [])
                theirs = translate(folder, lines)
            ours = translate_raw(Translator(args.run / layout.model(student, dtype)), lines)
            scores = (f"{scorer.bleu(hypotheses):.2f}" for hypotheses in (theirs, ours))
            print_row(student, name, variant, dtype, *scores, percent_equal(ours, theirs))


if __name__ == "__main__":
    main()
