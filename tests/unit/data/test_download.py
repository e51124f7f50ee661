"""Download corpora into the cache."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from halfpint import HalfpintError
from halfpint.config.corpora import TextFile
from halfpint.data import download

TEXT = b"A dog runs.\n"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Yield a function that serves a file on loopback and returns its config entry."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRIES", 0)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def serve(name, content, expected=TEXT):
        if content is not None:
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_bytes(content)
        return TextFile(
            url=f"http://127.0.0.1:{server.server_port}/{name}",
            sha256=hashlib.sha256(expected).hexdigest(),
        )

    yield serve
    server.shutdown()
    server.server_close()


def test_a_download_is_cached_by_its_name(serve, tmp_path):
    path = download.locate(serve("corpus/train.en", TEXT))
    assert path == tmp_path / "cache/train.en"
    assert path.read_bytes() == TEXT


def test_a_filled_cache_needs_no_server(serve, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/train.en").write_bytes(TEXT)
    assert download.locate(serve("train.en", None)).read_bytes() == TEXT


def test_two_files_with_the_same_name_are_both_cached(serve):
    first = download.locate(serve("en/train", TEXT))
    second = download.locate(serve("de/train", b"Hund\n", expected=b"Hund\n"))
    assert (first.read_bytes(), second.read_bytes()) == (TEXT, b"Hund\n")


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "404"), (TEXT[:5], "sha256"), (b"<html>Log in</html>", "error page")],
)
def test_a_failed_download_names_the_remedy_and_caches_nothing(serve, tmp_path, content, problem):
    with pytest.raises(HalfpintError, match=rf"train\.en: .*{problem}.*HALFPINT_CACHE"):
        download.locate(serve("train.en", content))
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
