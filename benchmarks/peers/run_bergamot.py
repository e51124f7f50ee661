"""Translates stdin with the export in the folder that is named."""

import sys
from importlib.util import find_spec
from pathlib import Path

# Importing the package would fetch an index of models, so only its compiled module is loaded.
sys.path.append(str(Path(find_spec("bergamot").origin).parent))
import _bergamot as engine

service = engine.Service(engine.ServiceConfig(numWorkers=1, logLevel="off"))
model = service.modelFromConfigPath(str(Path(sys.argv[1], "config.yml")))
text = engine.VectorString([sys.stdin.read()])
(response,) = service.translate(model, text, engine.ResponseOptions())
sys.stdout.write(response.target.text)
