"""Real scheduler and worker processes, on this machine's loopback address."""

import subprocess
import sys

import pytest
from data.data_helpers import collected
from data.test_pieces import EXPECTED, ROLES, TABLE, write
from distributed import Client

from ogive.data import open_data
from ogive.errors import DataError


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    meeting = folder / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        str(meeting),
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]

    def start(program, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *common, *options]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(folder)) for _ in range(2)]
    try:
        with Client(scheduler_file=str(meeting), set_as_default=False, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("kind", ["csv", "folder", "dask"])
def test_pieces_on_workers_equal_the_whole(cluster, kind, tmp_path, small_pieces):
    client, workers = cluster
    source = open_data(write(kind, tmp_path), client=client)
    pieces = source.select(ROLES, together="case")
    assert collected(pieces) == collected(EXPECTED)
    assert set(pieces.map(lambda frame: __import__("os").getpid())) <= {worker.pid for worker in workers}
    assert [case for chunk in source.originals(["case"]) for case in chunk["case"]] == TABLE["case"].to_list()


def test_an_error_on_a_worker_keeps_its_message(cluster, saved):
    source = open_data(saved("x,y\n1,2\n1,2,3\n"), client=cluster[0].scheduler.address)
    with pytest.raises(DataError, match="Row 3"):
        source.select({"x": "number"})
