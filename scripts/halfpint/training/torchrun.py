"""Start a training's ranks on one node, through torchrun."""

import logging
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from halfpint.training.distributed import INIT_METHOD_VARIABLE
from halfpint.utils.errors import HalfpintError
from halfpint.utils.gpus import claim_gpus
from halfpint.utils.hardware import requested_device


def launch(command: list[str], processes: int, nodes: int, meeting: Path | None) -> None:
    """Run `command` in `processes` ranks on this node, and raise if one of them fails.

    The rendezvous uses files, in the folder `meeting` if there are several nodes. So no port has
    to be chosen, and a single node listens on loopback only.
    """
    logging.disable(logging.ERROR)  # Ranks log their errors, and choose their number of threads.
    if requested_device() != "cpu" and torch.backends.cuda.is_built():
        claim_gpus(processes)
    with TemporaryDirectory() as scratch:
        folder = (meeting or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        os.environ[INIT_METHOD_VARIABLE] = f"file://{folder / 'ranks'}"
        os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
        options = [f"--nnodes={nodes}", f"--nproc-per-node={processes}", f"--log-dir={scratch}"]
        options += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file"]
        options += [f"--rdzv-endpoint={folder / 'nodes'}"]
        if nodes == 1:
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
            options += ["--local-addr=127.0.0.1"]
        try:
            torchrun.run(torchrun.parse_args([*options, "--no-python", *command]))
        except ChildFailedError as error:
            rank, failure = error.get_first_failure()
            raise HalfpintError(
                f"rank {rank} ended with status {failure.exitcode}, so the others were stopped."
            ) from None
        except SignalException:
            raise HalfpintError("the training was told to stop.") from None
