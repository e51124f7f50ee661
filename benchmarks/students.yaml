# The students that run in other engines, for `make benchmark`. Give it after config/multi30k.yaml.
# Speed needs translations of a natural length, not good ones, so the larger two train briefly.
name: benchmark

students:
  student:
    export: [bergamot, marian]
  attention:
    model: {preset: micro, decoder: attention}
    train: {updates: 2400, batch_tokens: 1400, learning_rate: 0.004}
    export: [marian, ctranslate2]
  tiny:
    model: {preset: tiny}
    train: &briefly
      updates: 400
      batch_tokens: 1000
      learning_rate: 0.0015
      warmup_updates: 100
      validate_every: 400
    export: [bergamot]
  tiny-attention:
    model: {preset: tiny, decoder: attention}
    train: *briefly
    export: [ctranslate2]

finetune: {updates: 30}
quantize: {bits: [8]}
