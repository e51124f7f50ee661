"""Translate stdin with CTranslate2. The arguments are an export's folder and a compute type."""

import sys
from pathlib import Path

import ctranslate2
import sentencepiece


def load(folder, compute_type, batch_size=32):
    paths = sorted(map(str, Path(folder).glob("*vocab.spm")))  # One, or the source's and target's.
    vocabulary, target = map(sentencepiece.SentencePieceProcessor, (paths[0], paths[-1]))
    translator = ctranslate2.Translator(folder, compute_type=compute_type, intra_threads=1)

    def translate(lines):
        sources = [vocabulary.encode(line, out_type=str) for line in lines]
        order, outputs = sorted(range(len(lines)), key=lambda index: -len(sources[index])), {}
        # Batch here, as CTranslate2 would, so that each batch can get halfpint's length cap.
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            results = translator.translate_batch(
                [sources[index] for index in batch],
                beam_size=1,
                disable_unk=True,
                max_decoding_length=3 * (len(sources[batch[0]]) + 1) + 8,
            )
            outputs.update(zip(batch, results, strict=True))
        return [target.decode(outputs[index].hypotheses[0]) for index in range(len(lines))]

    return translate


if __name__ == "__main__":
    print(*load(*sys.argv[1:])(sys.stdin.read().splitlines()), sep="\n")
