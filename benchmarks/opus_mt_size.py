"""Time a model of OPUS-MT's size, once binarized, against CTranslate2 and transformers.

Its weights are random, so each engine is made to write as many tokens as the source has. The lines
are cut into pieces by the vocabulary of MODEL, any halfpint model of their language.

example:
  python benchmarks/opus_mt_size.py test.en MODEL
"""

import json
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import ctranslate2
import torch
import transformers
from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import cli
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import Ids
from halfpint.inference.native import MAX_CALL_SENTENCES, NativeEngine
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name
from halfpint.utils.iterables import batched

PIECES, BATCH_SIZE = 58_000, 32
SHAPE = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}


def save_random_model(vocabulary: Vocabulary, folder: Path) -> transformers.MarianMTModel:
    pieces = [*vocabulary.pieces(), *(f"▁{n}x" for n in range(len(vocabulary), PIECES)), "<pad>"]
    folder.mkdir()
    (ids := folder / "vocab.json").write_text(
        json.dumps({piece: n for n, piece in enumerate(pieces)})
    )
    (pieces_model := folder / "source.spm").write_bytes(vocabulary.serialized)
    transformers.MarianTokenizer(*[str(pieces_model)] * 2, str(ids)).save_pretrained(folder)
    config = transformers.MarianConfig(
        vocab_size=PIECES + 1,
        d_model=512,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=PIECES,
        decoder_start_token_id=PIECES,
        forced_eos_token_id=None,
        **{
            f"{stack}_{key}": size
            for stack in ("encoder", "decoder")
            for key, size in SHAPE.items()
        },
    )
    model = transformers.MarianMTModel(config).eval()
    model.final_logits_bias[0, [EOS, PIECES]] = -1e4
    model.save_pretrained(folder)
    return model


def load_engines(
    vocabulary: Vocabulary, folder: Path
) -> dict[str, Callable[[list[Ids]], list[int]]]:
    """Return, for each engine, a function that decodes sources of one length and counts tokens."""
    original, fp32, int8, converted = (
        folder / name for name in ("original", "fp32", "int8", "converted")
    )
    model = save_random_model(vocabulary, original)
    cli.main(["import", str(original), "--output", str(fp32)])
    seconds = time_call(cli.main, ["binarize", "--model", str(fp32), "--output", str(int8)])
    print(f"binarize took {seconds:.1f} s, and wrote {int8.stat().st_size / 1e6:.1f} MB")
    ctranslate2.converters.TransformersConverter(str(original)).convert(
        str(converted), quantization="int8"
    )
    native = NativeEngine(ModelFile.load(int8), "int8", threads=1).decoder(MAX_CALL_SENTENCES)
    translator = ctranslate2.Translator(str(converted), compute_type="int8", intra_threads=1)

    def run_native(batch: list[Ids]) -> list[int]:
        results = native.greedy(batch, list(map(len, batch)), False, lambda: None)
        return [len(ids) for ids, _ in results]

    def run_ctranslate2(batch: list[Ids]) -> list[int]:
        tokens = [list(map(vocabulary.piece, ids)) for ids in batch]
        results = translator.translate_batch(tokens, beam_size=1, max_decoding_length=len(batch[0]))
        return [len(result.hypotheses[0]) for result in results]

    def run_transformers(batch: list[Ids]) -> list[int]:
        outputs = model.generate(torch.tensor(batch), num_beams=1, max_new_tokens=len(batch[0]))
        return [len(ids) - 1 for ids in outputs]

    return {
        "halfpint, int8": run_native,
        "CTranslate2, int8": run_ctranslate2,
        "transformers, fp32": run_transformers,
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    lines, vocabulary = list(read_lines(args.text)), ModelFile.load(args.model).vocabulary
    sources = sorted(map(vocabulary.encode_source, lines), key=len)
    batches = [batch for _, group in groupby(sources, len) for batch in batched(group, BATCH_SIZE)]
    words = sum(len(line.split()) for line in lines)
    with TemporaryDirectory() as folder:
        engines = load_engines(vocabulary, Path(folder))

    def decode_all(decode: Callable[[list[Ids]], list[int]]) -> None:
        for batch in batches:
            assert decode(batch) == list(map(len, batch))

    rounds = [
        {name: time_call(decode_all, run) for name, run in engines.items()}
        for _ in range(args.rounds)
    ]
    print_heading(f"One thread of {cpu_name()}", "Words/s", "halfpint's speed against it")
    for name in engines:
        ratios = [seconds[name] / seconds["halfpint, int8"] for seconds in rounds]
        print_row(
            name,
            f"{words / median(seconds[name] for seconds in rounds):,.0f}",
            median_and_range(ratios),
        )


if __name__ == "__main__":
    main()
