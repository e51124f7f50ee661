# yaml-language-server: $schema=schema.json
# English to German on Multi30k: a non-autoregressive student, beside an autoregressive one of about
# its size. Elliott, Frank, Sima'an and Specia (2016), "Multi30K: Multilingual English-German Image
# Descriptions": for research and education. First train the teacher, from the repository's root:
#   halfpint run teacher --configfile config/multi30k-distill.yaml
name: multi30k-dag
languages: {source: en, target: de}

vocab: {size: 4000}

teacher: {kind: halfpint, path: ../results/multi30k-distill/teacher/model.fp32.safetensors}
distill: {shards: 2, closest_to_reference: true, references: 0}

students:
  dag:
    model: {type: dag, upsample: 2, encoder_layers: 4, feed_forward: 384}
    train: &schedule {updates: 8000, batch_tokens: 1200, dropout: 0, validate_every: 2000}
  ssru:
    model: {encoder_layers: 4, feed_forward: 448}
    train: {<<: *schedule, guided_alignment: 0}  # A DAG cannot have it.

finetune: {updates: 150, validate_every: 75}
shortlist: true
evaluate: {dtypes: [int8]}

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
  mono:  # These describe the same images.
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
