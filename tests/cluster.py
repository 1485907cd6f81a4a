"""A real Slurm with one node, on loopback and in a folder of its own."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

DAEMONS = "/usr/sbin"
CONFIG = """\
ClusterName=pyrfn
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge,cred_expire=5
SlurmUser={user}
SlurmdUser={user}
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=normal Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
"""


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


@contextmanager
def running_slurm(folder):
    """Gives the environment in which Slurm's commands reach it."""
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = [one.getsockname()[1], two.getsockname()[1]]
    (folder / "spool").mkdir()
    (folder / "slurm.conf").write_text(
        CONFIG.format(folder=folder, ports=ports, user=getpass.getuser())
    )
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(os.urandom(128))
    theirs = ("SLURM", "SBATCH", "SCANCEL")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(theirs)}
    environment["SLURM_CONF"] = str(folder / "slurm.conf")

    def output(*command):
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    with ExitStack() as stack:

        def start(name, *options):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            command = [f"{DAEMONS}/{name}", *options]
            daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(
            "munged", "--foreground", "--force", *(f"--{k}={folder / v}" for k, v in files.items())
        )
        wait_until((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "localhost")
        wait_until(lambda: output("sinfo", "--noheader", "--format=%T").strip() == "idle")
        stack.callback(output, "scancel", "--me")
        yield environment
