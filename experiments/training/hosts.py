"""Joining the processes of several hosts.

Debian and Ubuntu resolve a machine's own name to 127.0.1.1, where no other machine can reach it.
"""

import ipaddress
import socket

import jax

from signal_core.errors import InputError

_WAIT_MS = 300_000


def join(coordinator: str, process_count: int, process_id: int) -> None:
    """Process 0 listens at `coordinator` (HOST:PORT), or at all its addresses if HOST misleads it."""
    if not 0 <= process_id < process_count:
        raise InputError(f"process_id must be from 0 to {process_count - 1}, not {process_id}")
    host, _, port = coordinator.rpartition(":")
    host = host.strip("[]")
    try:
        address = str(socket.getaddrinfo(host, int(port), type=socket.SOCK_STREAM)[0][4][0])
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"the coordinator {coordinator} is not a known HOST:PORT ({error})") from error
    misled = _is_loopback(address) and host not in (address, "localhost")
    jax.distributed.initialize(
        coordinator,
        process_count,
        process_id,
        coordinator_bind_address=f"[::]:{port}" if misled else coordinator,
        cluster_detection_method="deactivate",
    )
    _exchange_gradients_at(address, process_count, process_id)


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _exchange_gradients_at(coordinator: str, process_count: int, process_id: int) -> None:
    """Gives Gloo, which joins CPUs, this host's address on the coordinator's network.

    Left to itself it takes whatever the host's name resolves to, and JAX has no public setting for that.
    """
    from jax._src import distributed, xla_bridge
    from jaxlib import _jax

    client = distributed.global_state.client
    assert client is not None
    client.key_value_set(f"coordinator_seen_by/{process_id}", coordinator)
    seen = [client.blocking_key_value_get(f"coordinator_seen_by/{n}", _WAIT_MS) for n in range(process_count)]
    outward = min([coordinator, *seen], key=_is_loopback)
    with socket.socket(socket.AF_INET6 if ":" in outward else socket.AF_INET, socket.SOCK_DGRAM) as route:
        route.connect((outward, 9))  # This only picks a route, and sends nothing.
        own = route.getsockname()[0]
    xla_bridge.register_backend_factory(
        "cpu",
        lambda: xla_bridge.make_cpu_client(_jax.make_gloo_tcp_collectives(client, hostname=own)),
        fail_quietly=False,
    )
