"""Send a trained model to transformers and back, and compare their greedy fp32 translations.

On the way back it has transformers' positional encodings, as OPUS-MT's folders do.

example:
  python benchmarks/transformers_parity.py teacher.fp32.safetensors test.en test.de
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import transformers
from common import make_parser, percent_equal, print_heading, print_row
from engine_alone import translate_raw

from halfpint import Translator, cli
from halfpint.inference.engine import max_output_length
from halfpint.metrics.scoring import Scorer
from halfpint.text.normalize import normalize
from halfpint.utils.files import read_lines
from halfpint.utils.iterables import batched


def translate_in_transformers(folder: Path, lines: list[str]) -> list[str]:
    """Return the translations, of which one that loops is cut where halfpint would cut it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model, outputs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder), []
    for batch in batched(lines, 50):
        limits = list(map(max_output_length, tokenizer(batch).input_ids))
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        rows = model.generate(**inputs, max_length=1 + max(limits))
        outputs += [ids[1 : 1 + limit] for ids, limit in zip(rows, limits, strict=True)]
    return list(map(normalize, tokenizer.batch_decode(outputs, skip_special_tokens=True)))


def main() -> None:
    parser = make_parser(__doc__)
    for name in ("model", "source", "reference"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    lines = list(map(normalize, read_lines(args.source)))
    scorer = Scorer(list(read_lines(args.reference)), Translator(args.model).model.target_language)

    def compare(direction: str, model: Path, folder: Path) -> None:
        expected = translate_in_transformers(folder, lines)
        actual = [
            translate_raw(Translator(model, "fp32", name), lines) for name in ("native", "torch")
        ]
        bleu = (f"{scorer.bleu(output):.2f}" for output in (expected, actual[0]))
        print_row(direction, *bleu, *(percent_equal(expected, output) for output in actual))

    with TemporaryDirectory() as temporary:
        folder, imported = Path(temporary, "exported"), Path(temporary, "imported")
        cli.main(
            ["export", "--model", str(args.model), "--to", "huggingface", "--output", str(folder)]
        )
        print_heading("", "Its BLEU", "Native BLEU", "Equal lines, native", "PyTorch engine")
        compare("Exported", args.model, folder)
        transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).save_pretrained(folder)
        cli.main(["import", str(folder), "--output", str(imported)])
        compare("Saved by transformers, and imported", imported, folder)


if __name__ == "__main__":
    main()
