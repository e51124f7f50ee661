"""Marian trains a model on a run's corpus; we import it, and both translate. Needs `make peers`.

example:
  python benchmarks/importing.py results/benchmark --test flickr2016
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import peers
from engine_alone import bare
from tables import print_heading, print_row

from halfpint import Translator, cli
from halfpint.formats import layout
from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import max_output_length
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_lines

# Marian's own vocabulary, normalizer and activation: nothing of ours but the text.
RECIPE = (
    "--type transformer --tied-embeddings-all --dim-vocabs 4000 4000 --dim-emb 128 --enc-depth 2 "
    "--dec-depth 2 --transformer-heads 4 --transformer-dim-ffn 256 --cpu-threads 1 -w 512 --tsv "
    "--mini-batch 48 --maxi-batch 100 --learn-rate 0.002 --lr-warmup 200 --clip-norm 0 --seed 1 "
    "--cost-type ce-mean-words --after 2e"
)


def with_our_cap(decode: Callable, lines: list[str], vocabulary: Vocabulary) -> list[str]:
    """Marian's cap is a multiple of the source's length, so each length needs a call."""
    groups, found = defaultdict(list), {}
    for line in lines:
        source = [*vocabulary.encode(line), EOS]
        groups[(max_output_length(source) - 0.5) / len(source)].append(line)
    for factor, own in groups.items():
        found |= zip(own, decode("--max-length-factor", factor, lines=own), strict=True)
    return [found[line] for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("--test", required=True)
    args = parser.parse_args()
    lines = list(read_lines(args.run / layout.test_source(args.test)))
    references = list(read_lines(args.run / layout.test_reference(args.test)))

    with TemporaryDirectory() as folder:
        places = "-m", f"{folder}/model.npz", "-v", *[f"{folder}/vocab.spm"] * 2
        peers.marian("train", *places, "-t", args.run / layout.TRAIN_PAIRS, *RECIPE.split())
        cli.main(["import", folder, "--output", f"{folder}/imported"])
        translator = Translator(f"{folder}/imported")
        decode = partial(peers.marian, "decode", *places, "-b", 1, "--cpu-threads", 1)
        by_cap = {
            "Marian's": decode(lines=lines),
            "ours": with_our_cap(decode, lines, translator.model.vocabulary),
        }
    ours = bare(translator, lines)

    scorer = Scorer(references, translator.model.target_language)
    print_heading("Marian's length cap", "Marian's BLEU", "our BLEU", "equal lines")
    for cap, theirs in by_cap.items():
        equal = fmean(a == b for a, b in zip(ours, theirs, strict=True))
        print_row(cap, f"{scorer.bleu(theirs):.2f}", f"{scorer.bleu(ours):.2f}", f"{equal:.1%}")


if __name__ == "__main__":
    main()
