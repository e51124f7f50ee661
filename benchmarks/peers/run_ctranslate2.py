"""Translates stdin with the export in the folder that is named, in a given compute type."""

import sys

import ctranslate2
import sentencepiece

folder, compute_type = sys.argv[1:]
vocabulary = sentencepiece.SentencePieceProcessor(f"{folder}/vocab.spm")
translator = ctranslate2.Translator(folder, compute_type=compute_type, intra_threads=1)
sources = vocabulary.encode(sys.stdin.read().splitlines(), out_type=str)
for result in translator.translate_batch(sources, max_batch_size=32, beam_size=1, disable_unk=True):
    print(vocabulary.decode(result.hypotheses[0]))
