"""Download a Marian model's files from the Hugging Face hub, into its usual cache."""

from pathlib import Path

from halfpint.converters import huggingface as names
from halfpint.converters.huggingface.reading import read_config
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra
from halfpint.utils.logging import info


def download(name: str) -> Path:
    """Return the folder of the model's latest commit. An unsupported one gets no weights."""
    require_extra(
        f"{name} is no folder, and to look for it on the hub", "huggingface_hub", "huggingface"
    )
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    def fetch(file: str) -> bool:
        try:
            return bool(hf_hub_download(name, file, revision=folder.name))
        except (RemoteEntryNotFoundError, LocalEntryNotFoundError) as error:
            # With no network, the cache does not know of all the files that a model never had.
            if isinstance(error, LocalEntryNotFoundError) and file == names.TOKENIZER_CONFIG:
                raise
            return False

    try:
        folder = Path(hf_hub_download(name, names.CONFIG)).parent
        read_config(folder)
        info(f"fetching {name}, at commit {folder.name}")
        for file in names.OTHER_FILES:
            fetch(file)
        any(map(fetch, names.WEIGHT_FILES))
    except HalfpintError:
        raise
    except Exception as error:  # The network's and the hub's errors share no base class.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise HalfpintError(
            f"{name} does not exist here, and cannot be fetched from the Hugging Face hub: "
            f"{reason}. Check the name and the network."
        ) from None
    return folder
