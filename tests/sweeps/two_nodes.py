"""Sweeps on a real two-node Ray cluster. test_ray.py runs this where there is no network."""

import signal
import socket
import sys
from pathlib import Path

import rig

from gridfolk.cli import main

NODE = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}
QUICK_TO_MISS_A_NODE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}


def start_sweep(file, out, address):
    """Returns once both nodes are training."""
    (file.parent / "diary").unlink(missing_ok=True)
    process = rig.start(file, "--out", out, "--ray", address)
    rig.wait_until(lambda: len(rig.diary(file.parent)) == 2 == len(rig.checkpoints(out)), process)
    return process


def sweep_through_trouble(cluster, file, out):
    doomed = cluster.add_node(**NODE)
    brake = file.with_name("brake")
    brake.touch()

    process = start_sweep(file, out, cluster.address)
    process.send_signal(signal.SIGINT)
    printed, _ = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in printed, printed

    process = start_sweep(file, out, cluster.address)
    cluster.remove_node(doomed, allow_graceful=False)
    brake.unlink()
    printed, _ = process.communicate(timeout=300)
    assert process.returncode == 0, printed


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not be started with a network"
    file, out = map(Path, sys.argv[1:])
    assert main(["sweep", str(file), "--out", str(out), "--ray", "127.0.0.1:9"]) == 2 and not out.exists()

    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args=NODE | {"_system_config": QUICK_TO_MISS_A_NODE})
    try:
        sweep_through_trouble(cluster, file, out)
        wide = out.with_name("wide")
        assert (
            main(["sweep", str(file), "threads=2", "seed=0", "--out", str(wide), "--ray", cluster.address])
            == 1
        )
        assert "no node of the cluster has 2 cores" in (wide / "seed_0/error.txt").read_text()
    finally:
        cluster.shutdown()
