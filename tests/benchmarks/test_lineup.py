import pytest

from benchmarks import lineup
from benchmarks.peers.launch import PYTHON_SDK
from benchmarks.site import open_site
from benchmarks.work import TOOLS, Size
from benchmarks.workloads import WORKLOADS


@pytest.mark.slow
def test_builderhelp_and_the_python_peer_give_the_same_answers(tmp_path):
    site = open_site(tmp_path, Size(parcels=6, customers=3), {})
    workloads = [workload for workload in WORKLOADS.values() if not workload.needs_own_server]

    # Starting raises if an answer differs, or if either server lets a wrong token through.
    with lineup.start(site, [PYTHON_SDK], workloads, tmp_path, core=None) as servers:
        assert [peer for peer, _ in servers.peers] == [PYTHON_SDK]
        assert servers.tools == TOOLS
