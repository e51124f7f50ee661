"""Train a Marian model on a run's corpus, import it, and compare both engines' translations.

example:
  python benchmarks/importing.py results/benchmark --test flickr2016

It needs `make peers`.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
from common import make_parser, percent_equal, print_heading, print_row
from engine_alone import translate_raw

from halfpint import Translator, cli
from halfpint.formats import layout
from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import max_output_length
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_lines

# Marian uses its own vocabulary, normalizer and activation. Only the text comes from halfpint.
MARIAN_OPTIONS = (
    "--type transformer --tied-embeddings-all --dim-vocabs 4000 4000 --dim-emb 128 --enc-depth 2 "
    "--dec-depth 2 --transformer-heads 4 --transformer-dim-ffn 256 --cpu-threads 1 -w 512 --tsv "
    "--mini-batch 48 --maxi-batch 100 --learn-rate 0.002 --lr-warmup 200 --clip-norm 0 --seed 1 "
    "--cost-type ce-mean-words --after 2e"
)


def decode_with_cap(decode: Callable, lines: list[str], vocabulary: Vocabulary) -> list[str]:
    """Decode with halfpint's length cap. Marian takes it as a factor, so each length is a call."""
    groups, translations = defaultdict(list), {}
    for line in lines:
        source = [*vocabulary.encode(line), EOS]
        groups[(max_output_length(source) - 0.5) / len(source)].append(line)
    for factor, group in groups.items():
        translations |= zip(group, decode("--max-length-factor", factor, lines=group), strict=True)
    return [translations[line] for line in lines]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--test", required=True)
    args = parser.parse_args()
    lines = list(read_lines(args.run / layout.test_source(args.test)))
    references = list(read_lines(args.run / layout.test_reference(args.test)))

    with TemporaryDirectory() as folder:
        paths = "-m", f"{folder}/model.npz", "-v", *[f"{folder}/vocab.spm"] * 2
        peers.marian("train", *paths, "-t", args.run / layout.TRAIN_PAIRS, *MARIAN_OPTIONS.split())
        cli.main(["import", folder, "--output", f"{folder}/imported"])
        translator = Translator(f"{folder}/imported")
        decode = partial(peers.marian, "decode", *paths, "-b", 1, "--cpu-threads", 1)
        by_cap = {
            "Marian's": decode(lines=lines),
            "ours": decode_with_cap(decode, lines, translator.model.vocabulary),
        }
    ours = translate_raw(translator, lines)

    scorer = Scorer(references, translator.model.target_language)
    print_heading("Marian's length cap", "Marian's BLEU", "our BLEU", "equal lines")
    for cap, theirs in by_cap.items():
        scores = (f"{scorer.bleu(hypotheses):.2f}" for hypotheses in (theirs, ours))
        print_row(cap, *scores, percent_equal(ours, theirs))


if __name__ == "__main__":
    main()
