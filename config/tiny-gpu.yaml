# yaml-language-server: $schema=schema.json
# This trains a Bergamot-sized student (tiny11) on tens of millions of pairs, on one GPU. It is only a
# starting point: it has never been run at this scale or on a GPU, and its settings are not tuned.
#
#   halfpint run --configfile config/tiny-gpu.yaml
#
# The GPU is not a config key. Training uses one if PyTorch sees one; HALFPINT_DEVICE=cuda makes a
# missing GPU an error. On SLURM, set `gpu: 1` in a copy of profiles/slurm/config.yaml.
name: tiny-en-de
seed: 1
languages: {source: en, target: de}

data:
  # Paths are relative to this file's folder. A file can also be {url: …, sha256: …}.
  train:
    - {source: ../data/parliament.en.gz, target: ../data/parliament.de.gz}
    - {source: ../data/crawl.en.zst, target: ../data/crawl.de.zst}
  valid: {source: ../data/dev.en, target: ../data/dev.de}
  test:
    news: {source: ../data/news.en, target: ../data/news.de}
  clean:
    max_words: 100  # Crawled text needs stricter filters than the defaults.
    max_ratio: 2

vocab:
  size: 32000  # With this, the student has 16.9 M parameters: about 18 MB at 8 bits.
  sample_lines: 2000000

# To distil, add a teacher. Check the licence of a pretrained one.
# teacher: {kind: train, model: {preset: base}}
# distill: {shards: 100}

students:
  student:
    model: {preset: tiny}  # 6 encoder and 2 SSRU decoder layers, width 256.
    train:
      updates: 150000
      batch_tokens: 32000  # Target tokens in one update.
      micro_batch_tokens: 8192  # It shrinks if memory runs out; the batch size stays the same.
      optimizer: muon
      learning_rate: 0.002
      warmup_updates: 4000
      dropout: 0  # A small model does not overfit this much data.
      validate_every: 5000
      checkpoint_every: 1000

finetune:
  updates: 4000  # Other keys default to the student's, with a far lower learning rate.
  validate_every: 500

evaluate:
  dtypes: [bf16, int8]
