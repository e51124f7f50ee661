# yaml-language-server: $schema=schema.json
# The demo, which runs when no config is given. Its corpus is generated from a small grammar.
name: demo
languages: {source: en, target: de}

data:
  # There is no `valid` and no `test`, so both sets are held out of these pairs.
  train: [{generated: en-de, pairs: 20000}]

vocab: {size: 480}

teacher:
  kind: train
  model: {width: 64, feed_forward: 256, encoder_layers: 2, decoder_layers: 2, decoder: attention}
  train: {updates: 600, batch_tokens: 800, learning_rate: 0.006, dropout: 0, validate_every: 300}

distill: {shards: 2}

students:
  student:
    model: {preset: micro, width: 64, feed_forward: 256, encoder_layers: 2, decoder_layers: 2}
    train: {updates: 800, batch_tokens: 800, learning_rate: 0.006, dropout: 0, validate_every: 200}

finetune: {updates: 50}
