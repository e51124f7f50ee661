# The arms of little_data.py, by the number of pairs. The validation set chose the schedules.
1000:
  none:
    vocab: {size: 1000}
    students:
      student:
        train: &on_1000 {updates: 4000, batch_tokens: 600, dropout: 0.35, weight_decay: 0.3}
  pre-training: &pretraining
    vocab: {size: 4000}
    students:
      student: {pretrain: true}
  back-translation:
    vocab: {size: 4000}
    back_translation: {kind: train, train: *on_1000}
    distill: {references: 0.1, shards: 1}
    students: &from_random_weights
      student:
        train: {updates: 3600, batch_tokens: 1500}
  both: &both
    vocab: {size: 4000}
    back_translation: {kind: train, pretrain: true, beam: 4}
    distill: {references: 0.1, shards: 1}
    students:
      student:
        pretrain: true
        train: {updates: 5000, batch_tokens: 1500}

3000:
  none:
    vocab: {size: 2000}
    students:
      student:
        train: &on_3000 {updates: 4000, batch_tokens: 800, dropout: 0.35, weight_decay: 0.3}
  pre-training: *pretraining
  back-translation:
    vocab: {size: 4000}
    back_translation: {kind: train, train: *on_3000}
    distill: {references: 0.15, shards: 1}
    students: *from_random_weights
  both: *both
  both, longer:
    <<: *both
    students:
      student:
        pretrain: true
        train: {updates: 9000, batch_tokens: 1500, learning_rate: 0.003}

10000:
  none:
    vocab: {size: 4000}
    students:
      student:
        train: &on_10000 {updates: 6000, batch_tokens: 1200, dropout: 0.25, weight_decay: 0.2}
  pre-training:
    vocab: {size: 4000}
    students:
      student:
        pretrain: true
        train: {<<: *on_10000, learning_rate: 0.002}
  back-translation:
    vocab: {size: 4000}
    back_translation: {kind: train, train: {<<: *on_10000, updates: 4000}}
    distill: {references: 0.5, shards: 1}
    students:
      student:
        train: &on_mix {updates: 6500, batch_tokens: 1500, dropout: 0.15, weight_decay: 0.1}
  both:
    <<: *both
    distill: {references: 0.5, shards: 1}
    students:
      student:
        pretrain: true
        train: {<<: *on_mix, learning_rate: 0.003}
