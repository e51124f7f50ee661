# Two deeper cuts, and the first one's shape from random weights. Give it after config/tatoeba-prune.yaml.
students:
  narrow:
    init_from: &parent ../results/tatoeba-parent/students/parent/export/huggingface
    prune: {vocab_size: 6000, heads: 4, encoder_layers: 4, decoder_layers: 2, feed_forward: 256, decoder: ssru}
  narrowest:
    init_from: *parent
    prune: {vocab_size: 4000, heads: 3, encoder_layers: 3, decoder_layers: 2, feed_forward: 192, decoder: ssru}
  scratch:
    model: {width: 192, heads: 6, encoder_layers: 4, decoder_layers: 2, feed_forward: 384, activation: swish}
    # Healing's recipe, with more updates in place of the time that pruning takes.
    train: {updates: 3650, batch_tokens: 1100, dropout: 0}

vocab: {size: 6000}
