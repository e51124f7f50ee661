# yaml-language-server: $schema=schema.json
# English to German on Multi30k: the best student that we can fit into a megabyte, from Multi30k's
# own text alone. Elliott, Frank, Sima'an and Specia (2016), "Multi30K: Multilingual English-German
# Image Descriptions": for research and education. To work offline, put the 16 files in the folder
# that HALFPINT_CACHE names.
name: multi30k-best
languages: {source: en, target: de}

vocab: {size: 4000}

teacher:
  kind: train
  model: &large {encoder_layers: 4, decoder_layers: 3, feed_forward: 384, decoder: attention}
  pretrain: &denoising {updates: 6000, batch_tokens: 2000, learning_rate: 0.004, validate_every: 1500}
  train:
    updates: 5000
    batch_tokens: 2000
    learning_rate: 0.003
    dropout: 0.22
    weight_decay: 0.1
    validate_every: 1000
  ensemble: 3

back_translation:  # It starts from the teachers' pre-training.
  kind: train
  model: *large
  pretrain: *denoising
  train: {updates: 2400, batch_tokens: 2000, learning_rate: 0.003, validate_every: 1200}

distill:
  shards: 2
  closest_to_reference: true
  references: 0.15
  back_translations: 0.25

students:
  student:
    # At 4 bits, this leaves 13 kB of the megabyte.
    model: {encoder_layers: 4, decoder_layers: 2, feed_forward: 304, decoder: attention}
    train:
      updates: 10000
      batch_tokens: 2500
      warmup_updates: 400
      dropout: 0.05
      weight_decay: 0.05
      validate_every: 2000

finetune: {updates: 600, validate_every: 150}
quantize: {bits: [4]}

data:
  train:
    - source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.en.gz
        sha256: d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.de.gz
        sha256: 726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6
  valid:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.en.gz
      sha256: 14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.de.gz
      sha256: f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a
  test:
    flickr2016:
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.en.gz
        sha256: 611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.de.gz
        sha256: 9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8
  mono:  # These describe the same images, and were written independently in each language.
    source:
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.1.en.gz
        sha256: a0e057f07a9733199c0d755d77f6d583dc6f40a3180734b1130a216e2fdf3a3b
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.2.en.gz
        sha256: d79dd70a9eafb2d1fe40151621278c4ae69b3c148c5052a53d7c7a41bf3ba023
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.3.en.gz
        sha256: 86e16fdcc699bcb6bca0f87c3cf1051f7de5ee3674dd588cedc5200194282749
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.4.en.gz
        sha256: 3771b84e010ad6197806d2a1188cb07c12149e3e0d178dd5966dee5763733686
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.5.en.gz
        sha256: 73988689307fe836994eae59735dc840c15da9775455fa76e6ed22606a042a91
    target:
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.1.de.gz
        sha256: 0002241b52aba5160c08d644ea0d64a9bf46a2dfffcf619c9e3cdaa55b357004
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.2.de.gz
        sha256: ac7c29258b90aec0b64d677c5bfc831fc402e6296d0aa9cc7a3433ddbff85c37
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.3.de.gz
        sha256: ec5e6508813814aa31311b34e26e24f903dd7701f8d0668313259b7f975d7aa0
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.4.de.gz
        sha256: bcee8ac6eb47d8a7dc8cff47d9a0fbd80b4363cfda22021bacd297f9604221a4
      - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task2/raw/train.5.de.gz
        sha256: dccb0ca6ff25e0b1f0d385f59fb809184e0db89622d88371725e3ec46d43bfc0
