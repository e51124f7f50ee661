"""Load a Bergamot export in slimt, through the `load` interface that stopwatch.py expects."""

import sys
from importlib.util import find_spec
from pathlib import Path

# Importing the package would fetch an index of models, so only its compiled module is loaded.
sys.path.append(str(Path(find_spec("slimt").origin).parent))
import _slimt as engine


def load(files, encoder_layers, decoder_layers, heads):
    config = engine.Config()
    config.encoder_layers, config.decoder_layers = encoder_layers, decoder_layers
    config.num_heads, config.split_mode = heads, "sentence"
    model, service = engine.Model(config, engine.Package(**files)), engine.Service(workers=1)

    def translate(lines):
        responses = service.translate(model, lines, encoding=engine.Encoding.Byte)
        return [response.target.text for response in responses]

    return translate
