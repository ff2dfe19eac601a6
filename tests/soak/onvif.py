"""Steers a view by ONVIF, as a recorder does. The `onvif` suite checks the replies themselves."""

from __future__ import annotations

import re
from random import Random

from .served import Served

PTZ, EVENTS = "http://www.onvif.org/ver20/ptz/wsdl", "http://www.onvif.org/ver10/events/wsdl"


def call(served: Served, operation: str, body: str, namespace: str = PTZ, path: str = "/onvif/device_service") -> str:
    request = f'<{operation} xmlns="{namespace}">{body}</{operation}>'
    envelope = f'<Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"><Body>{request}</Body></Envelope>'
    return served.ask("POST", path, envelope.encode()).decode()


def move(served: Served, view: str, random: Random) -> None:
    """Makes one random call that moves the view, stops it, or stores or recalls a preset."""
    pan, tilt, zoom = random.uniform(-0.2, 0.2), random.uniform(-0.3, 0.3), random.random()
    vector = f'<PanTilt x="{pan:.4f}" y="{tilt:.4f}"/><Zoom x="{zoom:.4f}"/>'
    preset = f"<PresetToken>{random.randrange(3)}</PresetToken>"
    calls = [
        [("AbsoluteMove", f"<Position>{vector}</Position>")],
        [("RelativeMove", f"<Translation>{vector}</Translation>")],
        [("ContinuousMove", f"<Velocity>{vector}</Velocity>")],
        [("Stop", ""), ("GetStatus", "")],
        [("SetPreset", preset), ("GotoHomePosition", ""), ("GotoPreset", preset)],
    ]
    for operation, body in random.choice(calls):
        call(served, operation, f"<ProfileToken>{view}</ProfileToken>{body}")


class PullPoint:
    """A subscription to motion events, which makes warpline measure every view."""

    def __init__(self, served: Served) -> None:
        self.served = served
        (self.path,) = re.findall(
            r"Address>http://[^/]+(/[^<]+)", call(served, "CreatePullPointSubscription", "", EVENTS)
        )

    def pull(self) -> None:
        call(self.served, "PullMessages", "<Timeout>PT0S</Timeout><MessageLimit>9</MessageLimit>", EVENTS, self.path)
