"""Find this machine's LAN addresses from its network adapters, without sending packets."""

import re
from ipaddress import IPv4Address, IPv4Network

import ifaddr

from ptrgen.core.errors import InputError

# The RFC 1918 ranges, ordered by how likely a classroom LAN is to use them.
_PRIVATE_NETWORKS = [
    IPv4Network(cidr) for cidr in ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12")
]
# Adapters of containers, virtual machines and VPNs also have private addresses; they rank last.
_VIRTUAL_ADAPTER = re.compile(
    "docker|br-|bridge|veth|virbr|vbox|virtual|vmnet|vmware|tun|tap|wg|vpn", re.I
)


def list_private_addresses() -> list[str]:
    """Return the private IPv4 addresses, the most likely LAN address first.

    Public addresses are excluded, because listening on one exposes the app to the internet.
    """
    addresses = [
        (bool(_VIRTUAL_ADAPTER.search(adapter.nice_name)), IPv4Address(ip.ip))
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str)
    ]
    ranked = sorted(
        (is_virtual, rank, address)
        for is_virtual, address in addresses
        for rank, network in enumerate(_PRIVATE_NETWORKS)
        if address in network
    )
    if not ranked:
        public_addresses = ", ".join(
            str(address) for _, address in addresses if not address.is_loopback
        )
        raise InputError(
            "This computer is on no private network "
            f"(its addresses: {public_addresses or 'none'}). "
            "Connect to the local network, or pass an address with --host."
        )
    return [str(address) for _, _, address in ranked]
