"""A newcomer's three commands, the report that they lead to, and its gates."""

import json
import shutil
from types import SimpleNamespace

import pytest
import sacrebleu
from playwright.sync_api import sync_playwright

from halfpint.config.loading import load_config
from halfpint.config.schema import Gates
from halfpint.evaluation.bootstrap import Resampled
from halfpint.evaluation.faults import count_faults
from halfpint.evaluation.gates import check_gates
from halfpint.evaluation.lookup import closest
from halfpint.evaluation.metrics import Scorer
from halfpint.evaluation.report.exams import mark_differences
from halfpint.evaluation.report.verdict import choose, doubts
from halfpint.files import sha256_of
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


def system(name, size=100, latency=1.0, bleu=30.0):
    tests = {"news": {"bleu": bleu}}
    return {
        "model": name,
        "stage": name,
        "bytes": size,
        "latency_ms": {"p50": latency},
        "tests": tests,
    }


def test_each_gate_measures_its_own_thing():
    gates = Gates(max_bleu_loss=0.5, max_teacher_bleu_loss=2, max_bytes=100, max_latency_ms=0.9)
    yardsticks = {"fp32": system("fp32", bleu=30.5), "teacher": system("teacher", bleu=32.1)}
    checks = check_gates(gates, system("int8"), yardsticks)
    assert [own.gate for own in checks if not own.passed] == [
        "max_teacher_bleu_loss",
        "max_latency_ms",
    ]
    assert len(checks) == 4


def test_the_smallest_model_that_validates_about_as_well_is_chosen_whatever_the_test_says():
    candidates = [system("large", 200, bleu=99), system("small", 100), system("tiny", 50, bleu=99)]
    validation = {"large": 30.0, "small": 29.6, "tiny": 28.0}
    limits = [Gates(), Gates(max_bleu_loss=0.1), Gates(max_bytes=60), Gates(max_bytes=1)]
    chosen = [choose(candidates, validation, gates)["model"] for gates in limits]
    assert chosen == ["small", "large", "tiny", "small"]


@pytest.mark.parametrize(
    ("bleu", "chrf", "words"),
    [(4, 20, ["only 4.0 BLEU"]), (20, 45, ["looking up"]), (0, 70, []), (30, 55, [])],
)
def test_a_poor_model_or_one_that_a_lookup_equals_is_not_shipped(bleu, chrf, words):
    exam = SimpleNamespace(name="news", lookup_scores={"bleu": 24.6, "chrf": 45})
    found = doubts({"tests": {"news": {"bleu": bleu, "chrf": chrf}}}, [exam])
    assert all(own in doubt for own, doubt in zip(words, found, strict=True))


def test_the_bootstrap_tells_a_gain_from_noise():
    references = [target for _, target in pairs(200)]
    scorer = Scorer(references, "de")

    def spoiled(start, step):
        return [
            f"Nein {line[9:]}" if n % step == start else line for n, line in enumerate(references)
        ]

    one, twin, better = (Resampled(scorer, spoiled(*own)) for own in ((0, 2), (1, 2), (0, 4)))
    assert one.bleu == pytest.approx(sacrebleu.corpus_bleu(spoiled(0, 2), [references]).score)
    assert one.interval().low < one.bleu < one.interval().high
    assert one.gain_over(twin).is_noise
    assert one.gain_over(one) == (0, 0, 0)
    assert better.gain_over(one).low > 0


def test_the_lookup_finds_the_closest_source_in_any_chunk():
    corpus = [*[("Close it", "Zu")] * 25_000, ("Open the red file.", "Auf"), ("打开文件", "Datei")]
    found = closest(["open the blue FILE", "打开文档", "Nothing alike", ""], corpus)
    assert [(own.closeness, own.target) for own in found] == [
        (0.75, "Auf"),
        (0.75, "Datei"),
        (0, ""),
        (0, ""),
    ]


def test_faults_are_counted_by_line():
    lines = [
        ("Pay 417.35 now", "Zahle 417,35", "Zahle 417,35"),
        ("Pay 417.35 now", "Zahle 417,35", "Zahle 41"),
        ("<b>%s</b> and %s", "<b>%s</b> und %s", "<b>%s</b> und"),
        ("He sees it", "Er sieht es", "Er sieht es sieht es sieht es"),
        ("A long one", "Ein sehr langer Satz steht hier", "Ein Satz"),
    ]
    assert list(count_faults(*zip(*lines, strict=True)).values()) == [1, 1, 1, 1]


def test_differences_are_marked_by_word():
    first, second = mark_differences("Ein roter Hund läuft.", "Ein Hund rennt.")
    assert [text.strip() for text, differs in first if differs] == ["roter", "läuft"]
    assert second[-2:] == [("rennt", True), (".", False)]
