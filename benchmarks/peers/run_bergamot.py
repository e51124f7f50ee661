"""Translate stdin with Bergamot. The arguments are an export's folder, and perhaps `--html`."""

import sys
from importlib.util import find_spec
from pathlib import Path

# Importing the package would fetch an index of models, so only its compiled module is loaded.
sys.path.append(str(Path(find_spec("bergamot").origin).parent))
import _bergamot as engine


def load(config, html=False):
    service = engine.Service(engine.ServiceConfig(numWorkers=1, logLevel="off"))
    model = service.modelFromConfigPath(config)

    def translate(lines):
        text = engine.VectorString(["\n".join(lines)])
        (response,) = service.translate(model, text, engine.ResponseOptions())
        return response.target.text.split("\n")

    def translate_html(lines):
        options = engine.ResponseOptions(HTML=True, alignment=True, qualityScores=False)
        responses = service.translate(model, engine.VectorString(lines), options)
        return [response.target.text for response in responses]

    return translate_html if html else translate


if __name__ == "__main__":
    translate = load(str(Path(sys.argv[1], "config.yml")), "--html" in sys.argv)
    print(*translate(sys.stdin.read().splitlines()), sep="\n")
