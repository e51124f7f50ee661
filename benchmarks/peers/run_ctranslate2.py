"""Translates stdin with the export in the folder that is named, in a given compute type."""

import sys

import ctranslate2
import sentencepiece


def load(folder, compute_type, batch_size=32):
    vocabulary = sentencepiece.SentencePieceProcessor(f"{folder}/vocab.spm")
    translator = ctranslate2.Translator(folder, compute_type=compute_type, intra_threads=1)

    def translate(lines):
        sources = [vocabulary.encode(line, out_type=str) for line in lines]
        order, found = sorted(range(len(lines)), key=lambda index: -len(sources[index])), {}
        # Batches are made here, as it would make them, so that each gets halfpint's length cap.
        for start in range(0, len(order), batch_size):
            own = order[start : start + batch_size]
            results = translator.translate_batch(
                [sources[index] for index in own],
                beam_size=1,
                disable_unk=True,
                max_decoding_length=3 * (len(sources[own[0]]) + 1) + 8,
            )
            found.update(zip(own, results, strict=True))
        return [vocabulary.decode(found[index].hypotheses[0]) for index in range(len(lines))]

    return translate


if __name__ == "__main__":
    print(*load(*sys.argv[1:])(sys.stdin.read().splitlines()), sep="\n")
