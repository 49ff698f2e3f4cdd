"""Run a command in a network namespace that has loopback and nothing else."""

import os
import shutil
import sys


def offline(*command):
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    unshare, ip = (shutil.which(name, path=search) for name in ("unshare", "ip"))
    assert unshare and ip, "these tests need Linux, with util-linux and iproute2"
    as_root = ["--map-root-user"] if os.geteuid() else []
    return [
        unshare,
        "--net",
        *as_root,
        "sh",
        "-c",
        '"$0" link set lo up && exec "$@"',
        ip,
        *command,
    ]


if __name__ == "__main__":
    command = offline(*sys.argv[1:])
    os.execv(command[0], command)
