"""Logins, and requests that no well-behaved client sends."""

from __future__ import annotations

import base64
import datetime
import hashlib
import os
import time

import requests
from lxml import etree

from .rig import TOKEN, WATCH_TOKEN, OnvifTest, Warpline

PATH = "/onvif/device_service"
DEVICE = 'xmlns="http://www.onvif.org/ver10/device/wsdl"'
INFORMATION, CLOCK, CAPABILITIES = (
    f"<Get{name} {DEVICE}/>" for name in ("DeviceInformation", "SystemDateAndTime", "Capabilities")
)
MOVE = """<AbsoluteMove xmlns="http://www.onvif.org/ver20/ptz/wsdl"><ProfileToken>view1</ProfileToken>
    <Position><PanTilt x="0.5" y="0"/></Position></AbsoluteMove>"""


def login(password: str, skew: float = 0) -> str:
    nonce, now = os.urandom(16), datetime.datetime.now(datetime.UTC)
    created = (now + datetime.timedelta(seconds=skew)).isoformat()
    digest = base64.b64encode(hashlib.sha1(nonce + (created + password).encode()).digest()).decode()
    return f"""<Security><UsernameToken><Username>me</Username><Password Type="#PasswordDigest">{digest}</Password>
        <Nonce>{base64.b64encode(nonce).decode()}</Nonce><Created>{created}</Created></UsernameToken></Security>"""


def envelope(body: str, header: str = "") -> str:
    namespace = "http://www.w3.org/2003/05/soap-envelope"
    return f'<s:Envelope xmlns:s="{namespace}"><s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>'


def post(warpline: Warpline, text: str, **headers: str) -> str:
    """Returns the status, and then any fault's codes and reason."""
    response, body = warpline.request("POST", PATH, text, headers)
    reply = etree.fromstring(body)
    return " ".join([str(response.status), *(text for fault in reply.iter("{*}Fault") for text in fault.itertext())])


class Access(OnvifTest):
    def test_a_digest_is_good_once_and_only_with_the_right_clock(self) -> None:
        warpline, header = self.start(""), login(TOKEN, 200)
        self.assertEqual(post(warpline, envelope(CLOCK, header)), "200")
        self.assertRegex(post(warpline, envelope(MOVE, header)), "^400 s:Sender ter:NotAuthorized .*replay")
        for skew in (-3600.2, 3600.2):
            self.assertRegex(
                post(warpline, envelope(MOVE, login(TOKEN, skew))), r"NotAuthorized .*clock.* 360[01] s.*NTP"
            )
            self.assertEqual(post(warpline, envelope(CLOCK, login(TOKEN, skew))), "200")
        self.assertRegex(post(warpline, envelope(CAPABILITIES, login("wrong"))), "^400 .*NotAuthorized .*token")
        self.assertEqual(post(warpline, envelope(CAPABILITIES)), "200")
        self.assertRegex(post(warpline, envelope(INFORMATION)), "^401 .*NotAuthorized")
        self.assertEqual(post(warpline, envelope(INFORMATION, login(WATCH_TOKEN))), "200")
        self.assertRegex(post(warpline, envelope(MOVE, login(WATCH_TOKEN))), "^403 .*NotAuthorized .*not steer")
        self.assertEqual(warpline.api("GET", "views/view1")["yaw"], 0)
        self.assertEqual(post(warpline, envelope(MOVE, login(TOKEN))), "200")
        self.assertEqual(warpline.api("GET", "views/view1")["yaw"], 90)

    def test_http_digest_logs_in_to_calls_and_snapshots(self) -> None:
        base = f"http://127.0.0.1:{self.start('', '--view=size=64x36').port}"
        with requests.Session() as session:
            session.trust_env = False
            for password, statuses in ((TOKEN, [200, 200]), (WATCH_TOKEN, [403, 200]), ("wrong", [401, 401])):
                session.auth = requests.auth.HTTPDigestAuth("me", password)
                replies = [session.post(base + PATH, envelope(MOVE)), session.get(f"{base}/onvif/snapshot/view1.jpg")]
                self.assertEqual([reply.status_code for reply in replies], statuses)

    def test_guessing_is_slowed_down_and_the_right_token_still_works(self) -> None:
        warpline = self.start("")
        self.assertEqual(post(warpline, envelope(CLOCK)), "200")
        start = time.monotonic()
        for guess in range(13):
            self.assertIn("NotAuthorized", post(warpline, envelope(INFORMATION, login(str(guess)))))
        self.assertGreater(time.monotonic() - start, 1.5)
        self.assertEqual(post(warpline, envelope(INFORMATION, login(TOKEN))), "200")

    def test_no_other_site_s_page_steers_a_service_that_has_no_token(self) -> None:
        warpline = self.start("", has_token=False)
        for headers in ({"Origin": "http://evil.example"}, {"Origin": "null"}, {"Host": "evil.example"}):
            self.assertRegex(post(warpline, envelope(MOVE), **headers), "^403 ")
        self.assertEqual(warpline.api("GET", "views/view1")["yaw"], 0)
        self.assertEqual(post(warpline, envelope(MOVE, login("any", 9999))), "200")

    def test_bad_and_huge_xml_gets_a_fault_at_once(self) -> None:
        warpline = self.start("", has_token=False)
        laughs = "".join(f'<!ENTITY a{level + 1} "{f"&a{level};" * 10}">' for level in range(20))
        self.assertEqual(post(warpline, envelope(CLOCK)), "200")
        start = time.monotonic()
        for text in [
            "",
            "\0\x01 not XML",
            envelope(INFORMATION)[:-5],
            envelope(""),
            INFORMATION,
            f'<!DOCTYPE a [<!ENTITY a0 "x">{laughs}]>{envelope("&a20;")}',
            f'<!DOCTYPE a [<!ENTITY b SYSTEM "file:///etc/passwd">]>{envelope("&b;")}',
            "<a>" * 20_000,
            "<a " + " ".join(f'a{number}=""' for number in range(6000)) + "/>",
            envelope("x" * 70_000),
            envelope("x" * 20_000_000),
            envelope(MOVE.replace("0.5", "0,5")),
            envelope(MOVE.replace("0.5", "1e999")),
        ]:
            self.assertRegex(post(warpline, text), "^(400|413) s:Sender ", text[:80])
        self.assertRegex(post(warpline, envelope("<GetProfiles/>")), "^500 s:Receiver ter:ActionNotSupported")
        self.assertLess(time.monotonic() - start, 5)
