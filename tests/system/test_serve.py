"""Test `halfpint serve` over loopback, with LibreTranslate's own client and in Chromium."""

import http.client
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect

from halfpint import Translator
from helpers import assert_one_clear_line, halfpint, random_model, sentences
from serving import serving

KEY = "sësame"
LINES = sentences(32)
REQUEST = {"q": LINES[0], "source": "en", "target": "de", "api_key": KEY}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("served"), random_model(favour={"</s>": 2.5})
    model.save(folder / "en-de")
    replace(model, source_language="deu", target_language="en").save(folder / "de-en")
    (folder / "keys").write_bytes(f"\ufeff# Ours\r\nother\r\n{KEY} \r\n".encode())
    (folder / "terms.tsv").write_text("en\tde\nwidget\tDingsda\n")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    models = [
        "--model",
        folder / "en-de",
        "--glossary",
        folder / "terms.tsv",
        "--model",
        folder / "de-en",
    ]
    with serving(*models, "--api-key-file", folder / "keys") as process:
        yield process
        process.terminate()
        assert (process.stderr.read(), process.wait()) == ("", 0)  # It logs no key and no text.


@pytest.fixture(scope="module")
def translator(folder):
    return Translator(folder / "en-de")


def post(server, route="translate", **changes):
    return requests.post(f"{server.url}/{route}", json=REQUEST | changes, timeout=60)


def test_libretranslates_client_works(server, translator):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate(LINES[0], "en", "de") == translator.translate(LINES[:1])[0]
    assert client.detect("Der Hund rennt durch den großen Garten.")[0]["language"] == "de"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": ["en"]},
    ]


def test_it_takes_lists_html_alternatives_and_auto(server, translator):
    answer = post(server, q=LINES[:2], source="auto", target="de-AT", alternatives=2).json()
    n_bests = [
        [text for text, _ in n_best] for n_best in translator.translate_n_best(LINES[:2], beam=3)
    ]
    assert answer["translatedText"] == [n_best[0] for n_best in n_bests]
    assert answer["alternatives"] == [n_best[1:] for n_best in n_bests]
    assert [guess["language"] for guess in answer["detectedLanguage"]] == ["en", "en"]
    page = "<p>the <b>dog</b></p>"
    assert post(server, q=page, format="html").json() == {
        "translatedText": translator.translate([page], format="html")[0]
    }


def test_a_glossary_belongs_to_its_model(server):
    assert "Dingsda" in post(server, q="the widget").json()["translatedText"]
    assert post(server, q="Dingsda", source="de", target="en").json()["translatedText"] != "widget"


def test_a_file_is_translated_and_fetched(server, translator):
    catalogue = 'msgid "the dog"\nmsgstr ""\n'
    upload = {"file": ('../ä"; b.po', catalogue)}
    answer = requests.post(f"{server.url}/translate_file", REQUEST, files=upload, timeout=60).json()
    download = requests.get(answer["translatedFileUrl"], timeout=60)
    assert download.content.decode() == translator.translate([catalogue], format="po")[0]
    assert download.headers["Content-Disposition"].endswith("b.de.po")
    assert requests.get(f"{server.url}/download_file/guess/a.po", timeout=60).status_code == 404
    for name, content, cause in (
        ("a.po", "\nmsgid", "a.po, line 2"),
        ("a.docx", "", ".xliff"),
        ("a.txt", b"\xff", "utf-8"),
    ):
        upload = {"file": (name, content)}
        answer = requests.post(f"{server.url}/translate_file", REQUEST, files=upload, timeout=60)
        assert (answer.status_code, cause in answer.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"api_key": "wrong"}, 403, "API key"),
        ({"api_key": None}, 403, "API key"),
        ({"api_key": [KEY]}, 403, "API key"),
        ({"target": "fr"}, 400, "fr is not supported"),
        ({"q": 7}, 400, "q:"),
        ({"q": ["a", None]}, 400, "q:"),
        ({"q": "\ud800"}, 400, "Invalid request"),
        ({"format": "pdf"}, 400, "format:"),
        ({"alternatives": -1}, 400, "alternatives:"),
        ({"q": "<p>a<!--", "format": "html"}, 400, "never closed"),
        ({"q": "a" * 500_001}, 413, "500,000 characters"),
        ({"q": [""] * 10_001}, 413, "10,000 texts"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_request_gets_its_status_and_cause(server, changes, status, words):
    answer = post(server, **changes)
    assert answer.status_code == status
    assert words in answer.json()["error"]


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b"[" * 100_000], ids=lambda body: body[:2])
@pytest.mark.parametrize("media_type", ["application/json", "multipart/form-data; boundary=a"])
def test_a_malformed_body_gets_a_400(server, body, media_type):
    headers = {"Content-Type": media_type}
    answer = requests.post(
        f"{server.url}/translate?api_key={KEY}", body, headers=headers, timeout=60
    )
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


def test_a_large_body_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/translate", headers={"Content-Length": "2000001"})
    assert connection.getresponse().status == 413
    connection.close()


def test_concurrent_clients_get_their_own_answers(server, translator):
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda line: post(server, q=line).json()["translatedText"], LINES))
    assert answers == translator.translate(LINES)


def test_it_describes_itself_and_loads_no_torch(server):
    assert requests.get(f"{server.url}/health", timeout=60).json() == {"status": "ok"}
    paths = requests.get(f"{server.url}/openapi.json", timeout=60).json()["paths"]
    assert (
        "q"
        in paths["/translate"]["post"]["requestBody"]["content"]["application/json"]["schema"][
            "required"
        ]
    )
    if (maps := Path(f"/proc/{server.pid}/maps")).exists():
        assert "libtorch" not in maps.read_text()


def test_the_page_translates(server, translator, browser):
    page = browser.new_page()
    page.goto(server.url)
    page.get_by_label("Text").fill(LINES[0])
    expect(page.get_by_role("status")).to_have_text("Invalid API key")
    page.get_by_label("API key").fill(KEY)
    expect(page.get_by_label("Translation")).to_have_value(translator.translate(LINES[:1])[0])


def test_sigterm_finishes_a_request_under_way(folder, translator):
    with serving("--model", folder / "en-de") as process:
        body = json.dumps(REQUEST).encode()
        connection = http.client.HTTPConnection(process.url.removeprefix("http://"), timeout=60)
        connection.request("POST", "/translate", body[:9], {"Content-Length": str(len(body))})
        assert post(process).ok  # So the server has read the first request's start, too.
        process.send_signal(signal.SIGTERM)
        with pytest.raises(requests.ConnectionError):  # It soon stops listening.
            all(post(process).ok for _ in range(100_000))
        connection.send(body[9:])
        assert json.load(connection.getresponse()) == {
            "translatedText": translator.translate(LINES[:1])[0]
        }
        connection.close()
        assert process.wait(60) == 0


def test_it_does_not_start_with_no_key_in_the_file(folder, tmp_path):
    (tmp_path / "keys").write_text("# None yet\n")
    result = halfpint("serve", "--model", folder / "en-de", "--api-key-file", tmp_path / "keys")
    assert_one_clear_line(result, "holds no key")
