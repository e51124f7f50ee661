"""Finding a corpus file on disk, downloading it first if need be."""

import logging
import os
from pathlib import Path

from halfpint.config.corpora import TextFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sha256_of
from halfpint.utils.logging import info

RETRIES = 2


def cache_folder() -> Path:
    import pooch  # With requests, it would slow the start of every job that reads the corpus.

    return Path(os.environ.get("HALFPINT_CACHE") or pooch.os_cache("halfpint")).expanduser()


def locate(file: TextFile) -> Path:
    if file.path:
        return file.path
    sha256 = str(file.sha256).lower()
    return _download(str(file.url), sha256, file.name or sha256)


def _download(url: str, sha256: str, name: str) -> Path:
    import pooch
    import requests

    folder, remark = cache_folder(), ""
    if (folder / name).is_file() and sha256_of(folder / name) != sha256:
        # Corpora share names such as train.gz, so another file's place is never taken.
        remark = f" {folder / name} exists, but has another checksum."
        folder /= sha256[:16]
    if not (folder / name).is_file():
        info(f"downloading {url}")
    pooch.get_logger().setLevel(logging.ERROR)
    store = pooch.Pooch(
        folder, "", registry={name: sha256}, urls={name: url}, retry_if_failed=RETRIES
    )
    try:
        return Path(store.fetch(name))
    except requests.HTTPError as error:
        problem = str(error).partition(" for url")[0]
    except requests.RequestException as error:
        problem = f"the connection failed ({type(error).__name__})"
    except ValueError:
        problem = (
            "what arrived does not have the config's sha256: it may be an error page, or cut short"
        )
    raise HalfpintError(
        f"cannot download {url}: {problem}. Nothing was cached.{remark} To work offline, put "
        f"{name} in the folder that HALFPINT_CACHE names (now {cache_folder()})."
    )
