"""Start a two-node SLURM cluster on loopback, with all its files in one folder."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from project import wait_until

NODES = ("one", "two")
CONFIG = """
ClusterName=halfpint
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[0]} {node} Gres=gpu:1
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} {node}
PartitionName=main Nodes=one,two Default=YES State=UP
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def daemon(folder, variables, *command):
    with (
        (folder / f"{command[0]}.log").open("a") as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def cluster(folder):
    """Yields the environment variables that point SLURM's commands at the cluster."""
    for name in ("state", "bin", *(f"spool-{node}" for node in NODES)):
        (folder / name).mkdir()
    config = folder / "slurm.conf"
    config.write_text(
        CONFIG.format(
            folder=folder,
            user=getpass.getuser(),
            controller_port=free_port(),
            ports=[free_port() for _ in NODES],
            node="CPUs=8 RealMemory=32000",
        )
    )
    (folder / "gres.conf").write_text(
        "NodeName=one Name=gpu File=/dev/null\n"
    )  # Only to be asked for.
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(os.urandom(128))

    # Snakemake's plugin clears SLURM_CONF before its inner srun, which would then ask DNS.
    srun = folder / "bin/srun"
    srun.write_text(
        f'#!/bin/sh\nSLURM_CONF={shlex.quote(str(config))} exec {shutil.which("srun")} "$@"\n'
    )
    srun.chmod(0o755)
    sbatch = folder / "bin/sbatch"  # It notes what each job asks for.
    sbatch.write_text(
        f'#!/bin/sh\necho "$@" >> {shlex.quote(str(folder / "asked"))}\n'
        f'exec {shutil.which("sbatch")} "$@"\n'
    )
    sbatch.chmod(0o755)
    search_path = f"{srun.parent}:{os.environ['PATH']}:/usr/sbin"
    slurm_variables = {"SLURM_CONF": str(config), "PATH": search_path}
    variables = os.environ | slurm_variables

    def ask(*command):
        return subprocess.run(
            command, env=variables, capture_output=True, text=True, check=False
        ).stdout.strip()

    with ExitStack() as running:
        files = {
            "key-file": key,
            "socket": "munge.sock",
            "pid-file": "munged.pid",
            "seed-file": "munge.seed",
        }
        options = [f"--{option}={folder / file}" for option, file in files.items()]
        running.enter_context(
            daemon(folder, variables, "munged", "--foreground", "--force", *options)
        )
        wait_until((folder / "munge.sock").exists, seconds=30)
        running.enter_context(daemon(folder, variables, "slurmctld", "-D"))
        for node in NODES:
            running.enter_context(daemon(folder, variables, "slurmd", "-D", "-N", node))
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", seconds=60)
        running.callback(ask, "scancel", "--partition=main")
        yield slurm_variables
