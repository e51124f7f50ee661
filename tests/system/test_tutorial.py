"""A newcomer's three commands, the report that they lead to, and its gates."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from halfpint.config.loading import load_config
from halfpint.utils.files import sha256_of
from helpers import halfpint, pairs
from project import rules_in
from samples import WRITERS

ATTACK = '</p></svg><script>document.title="pwned"</script><img src=x onerror="alert(1)">'
# Only to save time: the config runs as it is, too.
QUICK = [
    "--config",
    "students={student: {train: {updates: 30}, model: {width: 32, encoder_layers: 1}}}",
    "evaluate={dtypes: [int8], latency_sentences: 3}",
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, corpus = tmp_path_factory.mktemp("newcomer"), pairs(220)
    dropped = [(ATTACK, ATTACK), ("x" * 300, ""), corpus[30]]
    tests = [(f"{source} {ATTACK}", f"{target} {ATTACK}") for source, target in corpus[:20]]
    (folder / "my memory.tmx").write_text(WRITERS["a.tmx"]([*corpus[20:], *dropped]))
    (folder / "test.csv").write_text(WRITERS["a.csv"](tests))
    for command in (["init", "my memory.tmx", "test.csv"], ["run", *QUICK]):
        result = halfpint(*command, cwd=folder)
        assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


def visit(browser, folder, width=1280):
    page, address = (
        browser.new_page(viewport={"width": width, "height": 800}),
        (folder / "results/en-de/report/index.html").as_uri(),
    )
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert requests == [address]
    page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
    return page


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_opens_with_its_verdict_and_fits_the_screen(browser, finished, width):
    page = visit(browser, finished, width)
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


def test_a_corpuss_markup_stays_text(browser, finished):
    page = visit(browser, finished)
    assert page.locator("script, img").count() == 0
    assert page.title() == "en-de: halfpint report"
    for section in ("#data", "#closeness"):
        assert ATTACK in page.inner_text(section)


def test_the_page_accounts_for_the_run(browser, finished):
    page, results = visit(browser, finished), finished / "results/en-de"
    for system in json.loads((results / "report/summary.json").read_text())["systems"]:
        row = page.locator("#systems tr", has_text=f"student {system['stage']}").inner_text()
        assert f"{system['tests']['test']['bleu']:.2f}" in row
        assert page.locator(
            "#faults tr", has_text=f"student {system['stage']}"
        ).inner_text().split()[2:4] == ["0", "0"]
        card = (results / system["model"]).with_suffix(".md").read_text()
        assert sha256_of(results / system["model"]) in card
    assert all(words in page.inner_text("#data") for words in ("A repeat: 1", pairs(220)[30][0]))
    assert "over" not in page.locator("#time tr", has_text="train_student").inner_text()
    assert sha256_of(finished / "my memory.tmx") in page.inner_text("#checksums")

    assert str(finished) not in page.content()
    (finished / "shown.yaml").write_text(page.inner_text("#config"))
    assert load_config([finished / "shown.yaml"]).students["student"].train.updates == 30
    again = halfpint("run", "--configfile", "shown.yaml", "--dry-run", cwd=finished)
    assert "Nothing to be done" in again.stdout + again.stderr


def test_a_broken_gate_fails_the_run_by_name_and_the_report_is_written(browser, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")

    def run(gates, *options):
        return halfpint("run", *options, *QUICK, f"gates={gates}", cwd=folder)

    result = run("{max_bytes: 1000, max_bleu_loss: 100}")
    assert result.returncode != 0
    assert rules_in(result.stderr) == {"write_page", "check_gates"}
    ending = result.stderr.rpartition("Error in rule check_gates")[2]
    assert "error: gates.max_bytes: students/student/model.int8.safetensors has" in ending
    assert "gates.max_bleu_loss" not in ending
    verdict = visit(browser, folder).inner_text("#verdict")
    assert "max_bytes failed" in verdict
    assert "max_bleu_loss passed" in verdict
    assert run("{max_bytes: 1000, max_bleu_loss: 100}").returncode != 0
    assert run("{max_bytes: 9000000}").returncode == 0
