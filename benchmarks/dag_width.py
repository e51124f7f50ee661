"""Compare a DAG's latency with an SSRU's in each preset, on random weights and random sentences.

The SSRU writes as many tokens as the source has. A random DAG is sure of no piece, so lookahead
computes nearly every vertex's output layer, which a trained one does not.
"""

from functools import partial
from statistics import median

import numpy as np
from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint.formats.architecture import PRESETS, Architecture
from halfpint.inference import native
from halfpint.utils.hardware import available_cores

PIECES, LENGTHS, ROUNDS = 4_000, (10, 30), 41
FAMILIES = {"ssru": {"decoder": "ssru"}, "dag": {"decoder": "attention", "upsample": 2}}


def random_model(preset: str, family: str) -> object:
    sizes = PRESETS[preset] | FAMILIES[family] | {"vocab_size": PIECES, "activation": "relu"}
    shapes = Architecture(**sizes, type="dag" if family == "dag" else "transformer").shapes()
    random, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        # These biases make most of a ReLU's outputs zero, as training does.
        mean = 1 if name.endswith("norm.weight") else -1.8 if name.endswith("expand.bias") else 0
        tensors[name] = random.normal(mean, shape[-1] ** -0.5, shape).astype(np.float32)
    tensors["embedding.bias"][0] = -99  # No translation ends early.
    return native.load_extension().Model(tensors, None, "int8", native.choose_kernel(), **sizes)


def main() -> None:
    make_parser(__doc__).parse_args()
    extension, threads = native.load_extension(), sorted({1, available_cores()})
    print_heading("preset", "tokens", "SSRU, ms", *(f"DAG / SSRU, {n} threads" for n in threads))
    for preset in PRESETS:
        ssru, dag = (random_model(preset, family) for family in FAMILIES)
        decoders = [extension.Ensemble([ssru], 1), *(extension.Dag(dag, n) for n in threads)]
        for length in LENGTHS:
            arguments = [[*range(5, 4 + length), 0]], [length], False, lambda: None
            searches = [partial(decoder.greedy, *arguments) for decoder in decoders]
            # Each runs twice, so that its weights are in the cache, as in a server.
            seconds = np.array(
                [[min(map(time_call, [s, s])) for s in searches] for _ in range(ROUNDS)]
            )
            ratios = (median_and_range(column / seconds[:, 0]) for column in seconds.T[1:])
            print_row(preset, length, f"{1000 * median(seconds[:, 0]):.2f}", *ratios)


if __name__ == "__main__":
    main()
