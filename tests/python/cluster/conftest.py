"""A Ray cluster of two nodes on loopback, which looks for nothing beyond this machine."""

import os
import tempfile
from pathlib import Path

import pytest

# Ray's sockets need a short path, which pytest's folders are not.
HOME = tempfile.TemporaryDirectory(prefix="ray-")

# Even with usage statistics off, Ray asks the metadata servers of three clouds which one it is on,
# unless it finds the file that its cluster launcher would have left.
Path(HOME.name, "ray_bootstrap_config.yaml").write_text("{}\n")

# Ray reads some of these when it is imported. The GPUs are only names for it to hand out.
os.environ.update(
    HOME=HOME.name,
    RAY_TMPDIR=HOME.name,
    RAY_USAGE_STATS_ENABLED="0",
    # Ray would still send a report to say that reports are off. With no URL it opens no socket.
    RAY_USAGE_STATS_REPORT_URL="",
    # On Linux too, this makes 127.0.0.1 the node's address. Otherwise Ray finds the address by
    # connecting a socket to a public name server.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_DATA_DISABLE_PROGRESS_BARS="1",
    CUDA_VISIBLE_DEVICES="0,1",
)
for name in ("RAY_ADDRESS", "TALLOW_DEVICE"):
    os.environ.pop(name, None)


def unroutable_attempts():
    """How often anything in this network namespace has tried an address that it has no route to."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    counters = dict(zip(names, values, strict=True))
    if (ipv6 := Path("/proc/net/snmp6")).exists():
        counters.update(line.split() for line in ipv6.read_text().splitlines())
    return sum(int(counters.get(name, 0)) for name in ("OutNoRoutes", "Ip6OutNoRoutes"))


@pytest.fixture(scope="session", autouse=True)
def nothing_is_contacted():
    """Under tools/loopback-only.sh, every address but loopback's is unroutable, and so counted."""
    with HOME:
        yield
    if "LOOPBACK_ONLY" in os.environ:
        assert unroutable_attempts() == 0


@pytest.fixture(scope="session")
def standin(build_dir):
    """The folder of the stand-in CUDA driver, if this build has one."""
    folder = build_dir / "cuda-standin"
    return folder if (folder / "libcuda.so.1").exists() else None


@pytest.fixture(scope="session")
def cluster(standin):
    """Each node has two cores, and the second has two GPUs. Gives the nodes' ids."""
    import ray.cluster_utils  # noqa: PLC0415 - after the environment is set

    if standin:
        os.environ.update(LD_LIBRARY_PATH=str(standin), STANDIN_DEVICES="2")
    nodes = ray.cluster_utils.Cluster()
    try:
        common = {"node_ip_address": "127.0.0.1", "num_cpus": 2, "include_dashboard": False}
        first = nodes.add_node(**common, no_monitor=True)
        second = nodes.add_node(**common, num_gpus=2)
        ray.init(nodes.address)
        yield {first.node_id, second.node_id}
    finally:
        ray.shutdown()
        nodes.shutdown()
