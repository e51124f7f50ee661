"""Locate corpus files on disk, and download those that the config gives as a URL."""

import logging
import os
from pathlib import Path

from halfpint.config.corpora import TextFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sha256_of
from halfpint.utils.logging import info

RETRIES = 2


def cache_folder() -> Path:
    import pooch  # It imports requests, which would slow the start of every corpus job.

    return Path(os.environ.get("HALFPINT_CACHE") or pooch.os_cache("halfpint")).expanduser()


def locate(file: TextFile) -> Path:
    """Return the file's local path. A URL is downloaded into the cache once, and verified."""
    if file.path:
        return file.path
    import pooch
    import requests

    url, sha256 = str(file.url), str(file.sha256).lower()
    folder, name = cache_folder(), file.name or sha256
    remark = ""
    if (folder / name).is_file() and sha256_of(folder / name) != sha256:
        # Corpora share names such as train.gz, so never overwrite a different file.
        remark = f" {folder / name} exists, but has another checksum."
        folder /= sha256[:16]
    if not (folder / name).is_file():
        info(f"downloading {url}")
    pooch.get_logger().setLevel(logging.ERROR)
    cache = pooch.Pooch(folder, "", {name: sha256}, urls={name: url}, retry_if_failed=RETRIES)
    try:
        return Path(cache.fetch(name))
    except requests.HTTPError as error:
        problem = str(error).partition(" for url")[0]
    except requests.RequestException as error:
        problem = f"the connection failed ({type(error).__name__})"
    except ValueError:
        problem = "the file does not have the config's sha256: it may be an error page or truncated"
    raise HalfpintError(
        f"cannot download {url}: {problem}. Nothing was cached.{remark} To work offline, put "
        f"{name} in the folder that HALFPINT_CACHE names (now {cache_folder()})."
    )
