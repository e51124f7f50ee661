# yaml-language-server: $schema=schema.json
# A small stand-in for an OPUS-MT model, for tatoeba-prune.yaml where the hub is out of reach: the
# same architecture at width 192, with 9.3 million parameters, as a Hugging Face folder.
# The sentences are by the contributors of tatoeba.org (CC BY 2.0), and the test set is the Tatoeba
# Challenge's (Tiedemann, 2020). To work offline, put the three files in the folder that
# HALFPINT_CACHE names.
name: tatoeba-parent
languages: {source: en, target: de}

data:
  train:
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

vocab: {size: 16000}

students:
  parent:
    model:
      width: 192
      heads: 6
      feed_forward: 768
      encoder_layers: 6
      decoder_layers: 6
      decoder: attention
      activation: swish
    train: {updates: 2600, batch_tokens: 2000, learning_rate: 0.003, dropout: 0.05}

export: [huggingface]
