"""Real engines, started on loopback with their look-ups and usage reports off."""

import os
import shutil
import socket
import sys
from typing import Any, NamedTuple

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def port():
    return free_port()


@pytest.fixture(scope="module", autouse=True)
def loopback(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata services where it runs, even with usage reports off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield


class Engine(NamedTuple):
    name: str
    handle: Any
    """What `engine=` is given."""
    address: str
    read: Any
    """Makes the engine's own frame from a folder of Parquet files."""


def dask():
    import dask.dataframe
    import distributed

    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 2,
        "threads_per_worker": 1,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield Engine("dask", client, cluster.scheduler_address, dask.dataframe.read_parquet)


def ray():
    import ray

    assert ray.util.get_node_ip_address() == "127.0.0.1"
    context = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=300 << 20)
    yield Engine("ray", "ray", context.address_info["address"], ray.data.read_parquet)
    ray.shutdown()


def java():
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Spark needs Java 17")


@pytest.fixture(scope="module")
def spark_server(loopback):
    """A classic session that also serves Spark Connect."""
    java()
    from pyspark.sql import SparkSession

    port = free_port()
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session, f"sc://127.0.0.1:{port}"
    session.stop()


@pytest.fixture(scope="module")
def engine(request, loopback):
    if request.param in ("dask", "ray"):
        yield from {"dask": dask, "ray": ray}[request.param]()
        return
    session, address = request.getfixturevalue("spark_server")
    if request.param == "connect":
        from pyspark.sql.connect.session import SparkSession

        session = SparkSession(address)
    yield Engine("spark", session, address if request.param == "connect" else "", session.read.parquet)
    if request.param == "connect":
        session.client.close()
