"""Test the WebAssembly package under Node and in Chromium. `make test-wasm` runs these."""

import json
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from halfpint import Translator
from helpers import ROOT, sentences
from library import RELEASED_MODELS, bidirectional_model, plain_sentences, short_name

pytestmark = pytest.mark.wasm

LINES = sentences(5)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Return a Node project that has installed what `npm pack` makes."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text("{}")
    archive = subprocess.check_output(["npm", "pack", ROOT / "build/wasm"], cwd=folder, text=True)
    install = [
        "npm",
        "install",
        "--no-audit",
        "--no-fund",
        f"./{archive.split()[-1]}",
        "typescript@5",
    ]
    subprocess.run(install, cwd=folder, check=True)
    return folder


def evaluate(project, expression, path, lines=()):
    """Return the value of a JavaScript expression, or its error's message."""
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ load }} from "halfpint";
        const [bytes, lines] = [readFileSync(process.argv[1]), JSON.parse(readFileSync(0))];
        const value = await (async () => {expression})().catch((error) => error.message);
        console.log(JSON.stringify(value));
    """
    command = ["node", "--input-type=module", "--eval", script, path]
    result = subprocess.run(
        command, cwd=project, input=json.dumps(lines), capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.mark.parametrize("path", RELEASED_MODELS, ids=short_name)
@pytest.mark.parametrize("beam", [1, 3])
def test_every_released_format_gives_pythons_text(project, path, beam):
    lines = plain_sentences(path)
    call = f"(await load(bytes, {{ dtype: 'int8', beam: {beam} }})).translate(lines)"
    assert evaluate(project, call, path, lines) == Translator(path, "int8").translate(
        lines, beam=beam
    )


def test_each_string_gives_one_string(project, models):
    call = "(await load(bytes)).translate(lines)"
    first, *others = evaluate(
        project, call, models["int8"], ["a dog", "a\ndog", "a\0dog", "", "42"]
    )
    assert others == [first, first, "", "42"]
    assert evaluate(project, call, models["int8"], []) == []


def test_memory_grows_for_a_long_text_and_outlasts_errors(project, models):
    call = """{
        const model = await load(bytes);
        for (let i = 0; i < 20000; ++i) try { model.translate(lines, { to: "fr" }); } catch {}
        return model.translate([...Array(300000).fill("1234567890123456"), ...lines]).slice(300000);
    }"""
    assert evaluate(project, call, models["int8"], LINES) == Translator(models["int8"]).translate(
        LINES
    )


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("load(bytes.subarray(0, -1))", "the model is damaged: it is cut short"),
        ("load('model.safetensors')", "takes the model file's bytes"),
        ("load(bytes, { dtype: 'fp16' })", "unknown dtype fp16"),
        ("load(bytes, { beam: 1.5 })", "beam must be a whole number"),
        ("(await load(bytes)).translate('a dog')", "an array of sentences"),
        ("(await load(bytes)).translate([1])", "must be a string"),
        ("{ const model = await load(bytes); model.close(); model.translate([]); }", "closed"),
    ],
)
def test_a_mistake_is_an_error_with_a_message(project, models, expression, message):
    assert message in evaluate(project, expression, models["int8"])


def test_the_types_accept_right_calls_and_no_wrong_one(project):
    (project / "use.mts").write_text("""
        import { load } from "halfpint";
        const model = await load(new Uint8Array(), { beam: 2 });
        export const lines: string[] = model.translate(["A dog."], { to: model.targetLanguage });
        // @ts-expect-error
        await load("model.safetensors");
    """)
    options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"]
    result = subprocess.run(["npx", "tsc", *options, "use.mts"], cwd=project, check=False)
    assert result.returncode == 0


@pytest.fixture
def page(browser):
    handler = partial(SimpleHTTPRequestHandler, directory=ROOT)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/examples/web/")
            yield page
        finally:
            server.shutdown()


def test_the_page_translates_as_one_types_with_no_network(page, models):
    expected = Translator(models["int8"]).translate(LINES)
    page.set_input_files("#model", models["int8"])
    expect(page.get_by_role("status")).to_contain_text("en → de")
    page.context.set_offline(True)
    page.locator("#source").press_sequentially("\n".join(LINES))
    expect(page.locator("#translation")).to_have_value("\n".join(expected))


def test_the_page_reports_a_wrong_file_and_asks_for_a_language(page, tmp_path):
    page.fill("#source", LINES[0])
    page.set_input_files("#model", ROOT / "LICENSE")
    expect(page.get_by_role("status")).to_contain_text("not a halfpint model")
    bidirectional_model().binarized().save(path := tmp_path / "both.safetensors")
    page.set_input_files("#model", path)
    expect(page.get_by_role("status")).to_contain_text("de, en")
    page.fill("#to", "de")
    expect(page.locator("#translation")).to_have_value(
        Translator(path).translate(LINES, to="de")[0]
    )
