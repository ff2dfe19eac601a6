"""What a recorder does to adopt a camera: the device and media services."""

from __future__ import annotations

import datetime
import shutil
import subprocess

from lxml import etree
from zeep.exceptions import Fault

from . import schemas
from .rig import TOKEN, OnvifTest, Warpline

VIEWS = """
rtsp_listen = "127.0.0.1:0"
[views.door]
size = "320x180"
sub = "160x90"
bitrate = "800k"
onvif_listen = "127.0.0.1:0"
[views.whole]
projection = "source"
size = "64x64"
"""
UNICAST = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}


def own_port(warpline: Warpline) -> int:
    return int(warpline.logged(r"view door: .* http://127\.0\.0\.1:(\d+)/")[1])


class Media(OnvifTest):
    async def test_every_view_and_sub_stream_has_a_profile_that_plays(self) -> None:
        warpline = self.start(VIEWS)
        camera = await self.connect(warpline.port)
        media = await camera.create_media_service()
        profiles = await media.GetProfiles()
        encoders = [profile.VideoEncoderConfiguration for profile in profiles]
        self.assertEqual([profile.token for profile in profiles], ["door", "door.sub", "whole"])
        self.assertEqual([one.RateControl.BitrateLimit for one in encoders], [800, 283, 200])
        self.assertEqual([profile.PTZConfiguration is not None for profile in profiles], [True, True, False])
        self.assertEqual(
            [profile.VideoSourceConfiguration.SourceToken for profile in profiles], ["door", "door", "whole"]
        )

        addresses = warpline.api("GET", "views/door")["addresses"]
        self.assertEqual(addresses["onvif"], f"http://127.0.0.1:{own_port(warpline)}/onvif/device_service")
        for token, encoder, shown in zip(["door", "door.sub"], encoders, ["rtsp", "rtsp_sub"], strict=False):
            uri = (await media.GetStreamUri({"ProfileToken": token, "StreamSetup": UNICAST})).Uri
            self.assertEqual(uri, addresses[shown])
            size = f"{encoder.Resolution.Width},{encoder.Resolution.Height}"
            snapshot = await camera.get_snapshot(token)
            self.assertTrue(snapshot.startswith(b"\xff\xd8"))
            if shutil.which("ffprobe"):
                self.assertEqual(probe("-", snapshot), f"mjpeg,{size}")
                self.assertEqual(probe(uri.replace("//", f"//me:{TOKEN}@"), b""), f"h264,{size}")

    async def test_every_other_query_is_answered_as_the_schemas_say(self) -> None:
        camera = await self.connect(self.start(VIEWS).port)
        device, media = await camera.create_devicemgmt_service(), await camera.create_media_service()
        ptz, events = await camera.create_ptz_service(), await camera.create_events_service()
        for service, names in [
            (device, "ServiceCapabilities NetworkProtocols Hostname Scopes DiscoveryMode EndpointReference"),
            (media, "ServiceCapabilities VideoSources VideoSourceConfigurations VideoEncoderConfigurations"),
            (media, "VideoEncoderConfigurationOptions"),
            (ptz, "ServiceCapabilities Nodes Configurations"),
            (events, "ServiceCapabilities EventProperties"),
        ]:
            for name in names.split():
                self.assertTrue(await getattr(service, f"Get{name}")(), name)
        for service, name, argument in [
            (media, "Profile", "ProfileToken"),
            (media, "VideoSourceConfiguration", "ConfigurationToken"),
            (media, "VideoEncoderConfiguration", "ConfigurationToken"),
            (ptz, "Node", "NodeToken"),
            (ptz, "Configuration", "PTZConfigurationToken"),
        ]:
            self.assertEqual((await getattr(service, f"Get{name}")({argument: "door"})).token, "door")
            with self.assertRaisesRegex(Fault, "`<dor>`; did you mean `door`"):
                await getattr(service, f"Get{name}")({argument: "<dor>"})
        self.assertEqual(len(await device.GetServices({"IncludeCapability": True})), 4)
        streaming = (await device.GetCapabilities({"Category": "Media"})).Media.StreamingCapabilities
        for told in (streaming, (await media.GetServiceCapabilities()).StreamingCapabilities):
            self.assertEqual((told.RTP_TCP, told.RTP_RTSP_TCP), (False, True))
        with self.assertRaises(Fault) as refusal:
            await device.GetCapabilities({"Category": "Imaging"})
        self.assertEqual([one.localname for one in refusal.exception.subcodes], ["ActionNotSupported", "NoSuchService"])
        self.assertEqual(await media.GetAudioSources(), [])
        told = (await device.GetSystemDateAndTime()).UTCDateTime
        date, time = told.Date, told.Time
        now = datetime.datetime(date.Year, date.Month, date.Day, time.Hour, time.Minute, time.Second, 0, datetime.UTC)
        self.assertLess(abs(datetime.datetime.now(datetime.UTC) - now).total_seconds(), 30)
        with self.assertRaisesRegex(Fault, "SystemReboot` is not offered"):
            await device.SystemReboot()

    async def test_an_identity_outlasts_a_restart_and_is_never_shared(self) -> None:
        async def identity(port: int) -> tuple[str, str]:
            device = await (await self.connect(port)).create_devicemgmt_service()
            interface = (await device.GetNetworkInterfaces())[0]
            return (await device.GetDeviceInformation()).SerialNumber, interface.Info.HwAddress

        first = self.start(VIEWS, "--state-file=state.json")
        others = [self.start(VIEWS, "--state-file=state.json"), self.start(VIEWS), self.start(VIEWS)]
        ports = [first.port, own_port(first), *(other.port for other in others)]
        before = [await identity(port) for port in ports]
        self.assertEqual(len({part for one in before for part in one}), 2 * len(ports))
        first.stop()
        again = self.start(VIEWS, "--state-file=state.json", folder=first.folder)
        self.assertEqual([await identity(again.port), await identity(own_port(again))], before[:2])

    async def test_a_view_s_own_endpoint_offers_that_view_alone(self) -> None:
        media = await (await self.connect(own_port(self.start(VIEWS)))).create_media_service()
        self.assertEqual([profile.token for profile in await media.GetProfiles()], ["door", "door.sub"])
        with self.assertRaisesRegex(Fault, "unknown ProfileToken"):
            await media.GetSnapshotUri({"ProfileToken": "whole"})

    async def test_without_rtsp_a_recorder_is_told_what_to_set(self) -> None:
        media = await (await self.connect(self.start("").port)).create_media_service()
        with self.assertRaisesRegex(Fault, "set rtsp_listen"):
            await media.GetStreamUri({"ProfileToken": "view1", "StreamSetup": UNICAST})

    def test_the_schemas_refuse_a_reply_that_lacks_an_element(self) -> None:
        reply = '<E><Body><GetSnapshotUriResponse xmlns="http://www.onvif.org/ver10/media/wsdl"><MediaUri/>'
        with self.assertRaisesRegex(etree.DocumentInvalid, "Uri"):
            schemas.check(etree.fromstring(f"{reply}</GetSnapshotUriResponse></Body></E>"))


def probe(source: str, data: bytes) -> str:
    options = "-v error -analyzeduration 1 -show_entries stream=codec_name,width,height -of csv=p=0".split()
    found = subprocess.run(["ffprobe", *options, source], input=data, stdout=subprocess.PIPE, check=True, timeout=60)
    return found.stdout.decode().strip()
