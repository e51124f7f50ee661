# yaml-language-server: $schema=schema.json
# Compress an English-to-German model, with English text alone. Make the parent first:
#   halfpint run export --configfile config/tatoeba-parent.yaml
# or set init_from to Helsinki-NLP/opus-mt-en-de, and choose a cut for its size.
# The sentences are by the contributors of tatoeba.org (CC BY 2.0), and the test set is the Tatoeba
# Challenge's (Tiedemann, 2020).
name: tatoeba-prune
languages: {source: en, target: de}

data:
  mono:
    source:  # Only the English side of this file is read.
      - file:
          url: https://raw.githubusercontent.com/jhamburg/dats6450_nlp/fc38d83c4353d753fb9b34d98e945cbc5fab2811/deu-eng.zip
          sha256: 71750f704aeb6b0a01fe57341c3051b9efd98f63b61ee266b2c2283d1b80cb71
        member: deu.txt
        columns: [1, 2]
  test:
    tatoeba:
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/deu-eng/tatoeba-test-v2020-07-28.eng
        sha256: 81db4eb4c24b9cdb684c593dcf722f812b2df74e11abd3bc247c3194ecf27bb7
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/deu-eng/tatoeba-test-v2020-07-28.deu
        sha256: 9373a0c7400f6b6f8940e36bc3a1e12b190a6734a451d6e18605d0ba79b658e7

students:
  student:
    init_from: ../results/tatoeba-parent/students/parent/export/huggingface
    prune: {vocab_size: 6000, encoder_layers: 4, decoder_layers: 2, feed_forward: 384, decoder: ssru}

evaluate: {dtypes: [int8]}
