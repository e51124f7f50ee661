"""Run the commands of docs/tutorial.md, then check the report that they write, and its gates."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from halfpint.config.loading import load_config
from halfpint.utils.files import sha256_of
from helpers import BIN, ROOT, environment, halfpint, pairs
from project import rules_in
from samples import WRITERS

MARKUP = '</p></svg><script>document.title="pwned"</script><img src=x onerror="alert(1)">'
# These overrides only save time: the tutorial's config also runs without them.
QUICK = [
    "--config",
    "students={student: {train: {updates: 30}, model: {width: 32, encoder_layers: 1}}}",
    "evaluate={dtypes: [int8], latency_sentences: 3}",
]


def tutorial_steps():
    """Yield each code block of the tutorial as a shell script, in order.

    A YAML block is appended to the config. The blocks that install halfpint need the network, and
    are left to test_install.py.
    """
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    for language, code in re.findall(r"^```(sh|yaml|python)\n(.*?)^```", tutorial, re.M | re.S):
        if language == "yaml":
            yield f"printf %s {shlex.quote(code)} >> config.yaml"
        elif language == "python":
            yield f"python -c {shlex.quote(code)}"
        elif "pip install" not in code:
            yield code.replace("halfpint run", f"halfpint run {shlex.join(QUICK)}")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Return a folder with the two files that the tutorial starts from."""
    folder, corpus = tmp_path_factory.mktemp("newcomer"), pairs(220)
    dropped = [(MARKUP, MARKUP), ("x" * 300, ""), corpus[30]]
    tests = [(f"{source} {MARKUP}", f"{target} {MARKUP}") for source, target in corpus[:20]]
    (folder / "my memory.tmx").write_text(WRITERS["a.tmx"]([*corpus[20:], *dropped]))
    (folder / "test.csv").write_text(WRITERS["a.csv"](tests))
    return folder


@pytest.fixture(scope="module")
def outputs(project):
    """Follow the tutorial in `project`, and return each step's stdout by its script."""
    stdout = {}
    for script in tutorial_steps():
        result = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            capture_output=True,
            cwd=project,
            encoding="utf-8",
            env=environment(PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}"),
            check=False,
        )
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        stdout[script] = result.stdout
    return stdout


@pytest.fixture(scope="module")
def finished(project, outputs):
    """Return the folder as it is at the end of the tutorial."""
    return project


def output_of(outputs, command):
    (stdout,) = (stdout for script, stdout in outputs.items() if command in script)
    return stdout


def open_report(browser, folder, width=1280):
    """Open the report with every section expanded, and assert that it loads no other resource."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    address = (folder / "results/en-de/report/index.html").as_uri()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert requests == [address]
    page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
    return page


def test_the_tutorial_ends_with_a_deployed_model(finished, outputs):
    verdict = json.loads((finished / "results/en-de/report/verdict.json").read_text())
    assert verdict["headline"] in output_of(outputs, "halfpint run")
    assert [(gate["gate"], gate["passed"]) for gate in verdict["gates"]] == [("max_bytes", True)]
    chosen_model = finished / "results/en-de" / verdict["model"]
    assert sha256_of(finished / "en-de.safetensors") == sha256_of(chosen_model)

    translation = output_of(outputs, "| halfpint translate")
    assert all(span in translation for span in ("<b>", "</b>", "{name}"))
    translations = (finished / "output.de").read_text()
    assert len(translations.splitlines()) == 2
    assert output_of(outputs, "import Translator") == translations
    assert (finished / "marian-model/model.npz").is_file()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_opens_with_its_verdict_and_fits_the_screen(browser, finished, width):
    page = open_report(browser, finished, width)
    headline = page.locator("h2").first
    verdict = json.loads((finished / "results/en-de/report/verdict.json").read_text())
    assert headline.inner_text() == verdict["headline"]
    assert "only 20 lines" in page.inner_text("#verdict")
    assert "students/student/model.int8.safetensors" in headline.inner_text()
    assert headline.bounding_box()["y"] < 150
    assert page.evaluate("document.documentElement.scrollWidth") == width
    plots = [plot.bounding_box() for plot in page.locator("figure > svg").all()]
    assert len(plots) == 4
    assert all(300 < plot["width"] <= width for plot in plots)


def test_markup_in_the_corpus_is_escaped(browser, finished):
    page = open_report(browser, finished)
    assert page.locator("script, img").count() == 0
    assert page.title() == "en-de: halfpint report"
    for section in ("#data", "#overlap"):
        assert MARKUP in page.inner_text(section)


def test_the_page_has_the_scores_checksums_and_config_of_the_run(browser, finished):
    page, results = open_report(browser, finished), finished / "results/en-de"
    for system in json.loads((results / "report/summary.json").read_text())["systems"]:
        row = page.locator("#systems tr", has_text=f"student {system['stage']}").inner_text()
        assert f"{system['tests']['test']['bleu']:.2f}" in row
        assert page.locator(
            "#errors tr", has_text=f"student {system['stage']}"
        ).inner_text().split()[2:4] == ["0", "0"]
        card = (results / system["model"]).with_suffix(".md").read_text()
        assert sha256_of(results / system["model"]) in card
    assert all(words in page.inner_text("#data") for words in ("Duplicate: 1", pairs(220)[30][0]))
    assert "over" not in page.locator("#time tr", has_text="train_student").inner_text()
    assert sha256_of(finished / "my memory.tmx") in page.inner_text("#checksums")

    assert str(finished) not in page.content()
    (finished / "shown.yaml").write_text(page.inner_text("#config"))
    assert load_config([finished / "shown.yaml"]).students["student"].train.updates == 30
    again = halfpint("run", "--configfile", "shown.yaml", "--dry-run", cwd=finished)
    assert "Nothing to be done" in again.stdout + again.stderr


@pytest.mark.slow
def test_a_broken_gate_fails_the_run_by_name_and_the_report_is_written(browser, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")

    def run(gates, *options):
        return halfpint("run", *options, *QUICK, f"gates={gates}", cwd=folder)

    # The weights alone would fit, so only the finished file shows that it does not.
    size = (folder / "results/en-de/students/student/model.int8.safetensors").stat().st_size
    too_tight = f"{{max_bytes: {size - 1}, max_bleu_loss: 100}}"
    result = run(too_tight, "--verbose")
    assert result.returncode != 0
    assert rules_in(result.stderr) == {"write_page", "check_gates"}
    ending = result.stderr.rpartition("Error in rule check_gates")[2]
    assert "error: gates.max_bytes: students/student/model.int8.safetensors has" in ending
    assert "gates.max_bleu_loss" not in ending
    verdict = open_report(browser, folder).inner_text("#verdict")
    assert "max_bytes failed" in verdict
    assert "max_bleu_loss passed" in verdict
    rerun = run(too_tight)
    assert rerun.returncode != 0
    assert "error: gates.max_bytes" in rerun.stdout + rerun.stderr
    assert run("{max_bytes: 9000000}").returncode == 0
