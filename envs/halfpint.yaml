# For `halfpint run --sdm conda`: what the jobs import. halfpint itself comes from the run's start.
channels: [conda-forge]
dependencies:
  - python=3.11  # Another version is swapped in if halfpint was installed with one.
  - pytorch=2.13  # conda takes the CUDA build if this machine has a driver.
  - matplotlib-base>=3.9
  - numpy>=2
  - pip
  - pip:
      - babel>=2.16
      - jinja2>=3.1
      - langcodes>=3.5
      - lxml>=6
      - markdown-it-py>=4
      - markupsafe>=2
      - polib>=1.2
      - pooch>=1.9
      - protobuf>=5
      - psutil>=6
      - pydantic>=2.10
      - python-calamine>=0.11
      - rapidfuzz>=3.14
      - regex>=2024.11
      - ruamel.yaml>=0.18
      - sacrebleu>=2.6
      - safetensors>=0.8
      - sentencepiece>=0.2.3
      - sentencex>=1.0.32
      - tensorboardX>=2.6
      - webencodings>=0.5
      - xopen>=2.1
      - xxhash>=3.5
      # The extras.
      - ctranslate2>=4.9
      - py3langid>=0.4
      - pyarrow>=18
      - transformers>=5.27
