"""Two hosts as network namespaces, each of which resolves its own name as Debian does."""

import os
import shutil
import subprocess

import numpy as np
import pytest

ADDRESSES = ("192.0.2.1", "192.0.2.2")


@pytest.fixture
def hosts(tmp_path):
    """For each, the words that run a command there."""
    names = [f"fracfusion{os.getpid()}host{number}" for number in range(2)]

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True, capture_output=True)

    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs iproute2 and util-linux")
    try:
        try:
            for name in names:
                ip(f"netns add {name}")
            ip(f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}")
        except subprocess.CalledProcessError:
            pytest.skip("may not make network namespaces")
        prefixes = []
        for number, name in enumerate(names):
            for words in (
                f"address add {ADDRESSES[number]}/24 dev wire",
                "link set wire up",
                "link set lo up",
            ):
                ip(f"-n {name} {words}")
            table = tmp_path / name
            other = f"{ADDRESSES[1 - number]} host{1 - number}"
            table.write_text(f"127.0.0.1 localhost\n127.0.1.1 host{number}\n{other}\n")
            set_up = f'hostname host{number} && mount --bind {table} /etc/hosts && exec "$@"'
            prefixes.append(
                ["ip", "netns", "exec", name, "unshare", "--uts", "--mount", "sh", "-c", set_up, "-"]
            )
        yield prefixes
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def test_two_hosts_join_by_name_and_make_the_same_updates(hosts, run, unbroken):
    flags = ("--coordinator=host0:9876", "--process_count=2")
    processes = [run.start(*flags, f"--process_id={n}", within=host) for n, host in enumerate(hosts)]
    try:
        assert "on 2 cpu device(s)" in run.finish(processes[0])
        run.finish(processes[1])
    finally:
        processes[1].kill()
    np.testing.assert_allclose(run.weights(), unbroken.weights(), atol=1e-5)
