"""Measure the share of a DAG's PyTorch training step that its dynamic programme takes.

example:
  python benchmarks/dag_loss.py dag.fp32.safetensors val.en val.de

The step is a forward and a backward pass with glancing, on one thread, with no optimizer. The
dynamic programme is the best path, the sum over paths, and that sum's gradient.
"""

from pathlib import Path

import torch
from common import make_parser, median_and_range, time_call

from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS
from halfpint.models.transformer import PaddedBatch, build_model
from halfpint.training.dag_loss import DagLoss, best_paths, log_likelihoods
from halfpint.training.losses import Batch
from halfpint.utils.files import read_lines

PAIRS, ROUNDS = 80, 7


def main() -> None:
    parser = make_parser(__doc__)
    for name in ("model", "source", "target"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()

    torch.set_num_threads(1)
    model_file = ModelFile.load(args.model).as_fp32()
    model = build_model(model_file.architecture)
    model.import_tensors(model_file.tensors)
    lines = list(zip(read_lines(args.source), read_lines(args.target), strict=True))
    pairs = sorted(model_file.vocabulary.encode_pairs(lines), key=lambda pair: len(pair[1]))
    sides = zip(*pairs[len(pairs) // 2 :][:PAIRS], strict=True)  # As a batch of median length.
    source, target = (
        PaddedBatch.from_ids([[*ids, EOS] for ids in side], torch.device("cpu")) for side in sides
    )
    with torch.no_grad():
        graph = model.graph(source, model.encoder_states(source))
        emissions = model.emissions(graph, target).target
    graph.transitions.requires_grad_()
    emissions.requires_grad_()

    def step() -> None:
        DagLoss(model)(Batch(source, target, glancing=0.5)).backward()

    def dynamic_programme() -> None:
        with torch.no_grad():
            best_paths(graph, emissions, target.mask)
        log_likelihoods(graph, emissions, target.mask).sum().backward()

    shares = [100 * time_call(dynamic_programme) / time_call(step) for _ in range(ROUNDS)]
    print(f"{median_and_range(shares)} percent of a step")


if __name__ == "__main__":
    main()
