"""WS-Discovery. The suite runs in a network namespace of its own, so that no datagram leaves the machine."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import time
import unittest
import uuid

from lxml import etree

from .rig import TIMEOUT, OnvifTest

GROUP = ("239.255.255.250", 3702)
ADDRESS, SECOND_ADDRESS, LATE_ADDRESS = "192.0.2.1", "192.0.2.2", "198.51.100.1"
VIEWS = f'[views.door]\nonvif_listen = "{SECOND_ADDRESS}:8081"\n[views.hall]\n'


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def search(kind: str, content: str, wanted: int, source: str = ADDRESS) -> dict[str, str]:
    """Returns the address and the identity of each camera that answers. It waits a moment for unwanted ones."""
    message_id = uuid.uuid4().urn
    message = f"""<Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"
        xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" xmlns:v="http://www.onvif.org/ver10/network/wsdl"
        xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"><Header><a:MessageID>{message_id}</a:MessageID></Header>
        <Body><d:{kind}>{content}</d:{kind}></Body></Envelope>"""
    found: dict[str, str] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client, contextlib.suppress(TimeoutError):
        client.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(source))
        for datagram in (b"<a>" * 2000, message.encode()):
            client.sendto(datagram, GROUP)
        while True:
            client.settimeout(TIMEOUT if len(found) < wanted else 0.3)
            reply = etree.fromstring(client.recv(65536))
            assert reply.findtext(".//{*}RelatesTo") == message_id
            assert reply.findtext(".//{*}MetadataVersion") == reply.find(".//{*}AppSequence").get("InstanceId")
            found[reply.findtext(f".//{{*}}{kind}Match/{{*}}XAddrs")] = reply.findtext(".//{*}Address")
    return found


@unittest.skipUnless(os.environ.get("WARPLINE_TEST_ISOLATED"), "this is no network namespace of our own")
class Discovery(OnvifTest):
    def test_recorders_find_each_endpoint_beyond_loopback_unless_that_is_turned_off(self) -> None:
        ip("link add lan type veth peer name far")
        self.addCleanup(ip, "link delete lan")
        for command in (
            f"address add {ADDRESS}/24 dev lan",
            f"address add {SECOND_ADDRESS}/24 dev lan",
            "link set lan up",
            "link set far up",
        ):
            ip(command)
        listener = self.enterContext(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(GROUP)
        listener.setsockopt(
            socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP[0]) + socket.inet_aton(ADDRESS)
        )
        listener.settimeout(TIMEOUT)

        def hear(kind: str, *texts: str) -> None:
            missing, deadline = set(texts), time.monotonic() + TIMEOUT
            while missing:
                self.assertLess(time.monotonic(), deadline, missing)
                heard = listener.recv(65536).decode()
                missing -= {text for text in missing if f":{kind}>" in heard and text in heard}

        first, _ = self.start(VIEWS, "--listen=:8080"), self.start("", "--listen=[::]:8082")
        for hidden in (self.start("", "--listen=:8083", "--discovery=off"), self.start("", "--listen=8084")):
            self.assertIn(hidden.port, (8083, 8084))
        hosts = [f"{ADDRESS}:8080", f"{SECOND_ADDRESS}:8081", f"{ADDRESS}:8082"]
        urls = [f"http://{host}/onvif/device_service" for host in hosts]
        hear("Hello", *urls)

        scopes = "<d:Scopes>onvif://www.onvif.org/Profile/Streaming</d:Scopes>"
        found = search("Probe", f"<d:Types>v:NetworkVideoTransmitter</d:Types>{scopes}", 3)
        self.assertEqual((set(found), len(set(found.values()))), (set(urls), 3))
        self.assertEqual(search("Probe", "<d:Types>v:Printer</d:Types>", 0), {})
        device = '<d:Types xmlns:t="{}">t:Device</d:Types>'
        self.assertEqual(search("Probe", device.format("http://www.onvif.org/ver10/device/wsdl"), 3), found)
        self.assertEqual(search("Probe", device.format("http://schemas.xmlsoap.org/ws/2006/02/devprof"), 0), {})
        self.assertEqual(search("Probe", scopes.replace("Streaming", "Stream"), 0), {})
        reference = f"<a:EndpointReference><a:Address>{found[urls[1]]}</a:Address></a:EndpointReference>"
        self.assertEqual(list(search("Resolve", reference, 1)), [urls[1]])

        ip(f"address add {LATE_ADDRESS}/24 dev lan")
        hear("Hello", f"http://{LATE_ADDRESS}:8080/")
        first.stop()
        hear("Bye", found[urls[0]], found[urls[1]])

    def test_a_machine_with_only_loopback_finds_itself(self) -> None:
        ip("route add 224.0.0.0/4 dev lo")
        self.addCleanup(ip, "route delete 224.0.0.0/4")
        self.start("", "--listen=:8080").api("GET", "views")
        self.assertEqual(list(search("Probe", "", 1, "0.0.0.0")), ["http://127.0.0.1:8080/onvif/device_service"])
