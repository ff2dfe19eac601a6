"""Steering, in the ways in which Frigate and Home Assistant do it."""

from __future__ import annotations

import asyncio
import datetime
import math
import time

import onvif
from zeep.exceptions import Fault

from .rig import OnvifTest, Warpline, eventually

DOOR = {"ProfileToken": "door"}
VIEW = 'state_file = "state.json"\n[views.door]\nsize = "160x90"\nsub = "32x18"\nyaw = 10\npitch = -40\nfov = 60\n'


def vector(pan: float, tilt: float, zoom: float = 0) -> dict[str, dict[str, float]]:
    return {"PanTilt": {"x": pan, "y": tilt}, "Zoom": {"x": zoom}}


class Ptz(OnvifTest):
    warpline: Warpline
    ptz: onvif.ONVIFService

    async def begin(self, settings: str = VIEW) -> None:
        self.warpline = self.start(settings)
        self.ptz = await (await self.connect(self.warpline.port)).create_ptz_service()

    async def moves(self) -> tuple[str, str]:
        status = (await self.ptz.GetStatus(DOOR)).MoveStatus
        return status.PanTilt, status.Zoom

    async def aim_at_rest(self) -> list[float]:
        async def is_idle() -> bool:
            return await self.moves() == ("IDLE", "IDLE")

        await eventually("the move's end", is_idle)
        view = self.warpline.api("GET", "views/door")
        self.assertFalse(view["moving"])
        self.assertTrue(all(view[key] == view["now"][key] for key in ("yaw", "pitch", "fov")), view)
        return [round(view[key], 3) for key in ("yaw", "pitch", "fov")]

    async def test_absolute_and_relative_moves_arrive_within_a_second(self) -> None:
        await self.begin()
        await self.ptz.AbsoluteMove({**DOOR, "Position": vector(-0.9, 0.5, 1)})
        await asyncio.sleep(0.9)
        self.assertEqual(await self.moves(), ("IDLE", "IDLE"))
        self.assertEqual(await self.aim_at_rest(), [-162, 45, 10])
        position = (await self.ptz.GetStatus({"ProfileToken": "door.sub"})).Position
        self.assertEqual((position.PanTilt.x, position.PanTilt.y, position.Zoom.x), (-0.9, 0.5, 1))
        for _ in range(2):
            await self.ptz.RelativeMove({**DOOR, "Translation": vector(-0.1, -0.5)})
        await self.ptz.AbsoluteMove({**DOOR, "Position": {"Zoom": {"x": 0}}})
        self.assertEqual(await self.aim_at_rest(), [162, -45, 120])
        for wrong in (vector(1.5, 0), vector(0, 0, -0.5), vector(math.nan, 0)):
            with self.assertRaisesRegex(Fault, "Position"):
                await self.ptz.AbsoluteMove({**DOOR, "Position": wrong})

    async def test_a_click_brings_its_point_to_the_centre_on_a_tilted_ceiling(self) -> None:
        await self.begin(f'mount = "ceiling,pitch=7,roll=20"\n{VIEW}')
        self.assertEqual((await self.ptz.GetServiceCapabilities())._attr_1["MoveStatus"], "true")
        spaces = (await self.ptz.GetConfigurationOptions({"ConfigurationToken": "door"})).Spaces
        request = self.ptz.create_type("RelativeMove")
        request.ProfileToken, request.Translation = "door", (await self.ptz.GetStatus(DOOR)).Position
        point = request.Translation.PanTilt
        point.space = next(one.URI for one in spaces.RelativePanTiltTranslationSpace if "SpaceFov" in one.URI)
        point.x, point.y, request.Translation.Zoom.x = 1, -0.5, 0
        await self.ptz.RelativeMove(request)

        # The point's ray is (right, down, 1) in the view, which is pitched down by 40 degrees.
        right, pitch = math.tan(math.radians(30)), math.radians(40)
        down = right * 90 / 160 * 0.5
        ahead, below = math.cos(pitch) - down * math.sin(pitch), math.sin(pitch) + down * math.cos(pitch)
        wanted = [
            10 + math.degrees(math.atan2(right, ahead)),
            -math.degrees(math.atan2(below, math.hypot(right, ahead))),
        ]
        self.assertEqual(await self.aim_at_rest(), [round(angle, 3) for angle in wanted] + [60])

    async def test_a_continuous_move_runs_until_it_is_stopped_or_times_out_and_is_saved_afterwards(self) -> None:
        await self.begin()
        state = self.warpline.folder / "state.json"
        await self.ptz.ContinuousMove({**DOOR, "Velocity": vector(0.5, 0), "Timeout": datetime.timedelta(seconds=0.5)})
        self.assertEqual(await self.aim_at_rest(), [25, -40, 60])
        await eventually("the save", lambda: asyncio.to_thread(state.exists))
        saved = state.stat().st_mtime_ns

        await self.ptz.ContinuousMove({**DOOR, "Velocity": vector(0.001, 0), "Timeout": datetime.timedelta(days=1)})
        self.assertAlmostEqual(self.warpline.api("GET", "views/door")["yaw"], 25 + 0.001 * 60 * 60)
        for _ in range(10):
            await self.ptz.ContinuousMove({**DOOR, "Velocity": vector(-0.1, 0, 0.01)})
            await asyncio.sleep(0.1)
        await self.ptz.ContinuousMove({**DOOR, "Velocity": {"Zoom": {"x": 0.01}}})
        self.assertEqual(await self.moves(), ("MOVING", "MOVING"))
        self.assertTrue(self.warpline.api("GET", "views/door")["moving"])
        await self.ptz.Stop({**DOOR, "PanTilt": True, "Zoom": False})
        self.assertEqual(await self.moves(), ("IDLE", "MOVING"))
        self.assertEqual(state.stat().st_mtime_ns, saved)
        # This is how Home Assistant ends a zoom.
        await self.ptz.Stop({**DOOR, "PanTilt": True, "Zoom": False})
        self.assertEqual(await self.moves(), ("IDLE", "IDLE"))
        yaw, pitch, fov = await self.aim_at_rest()
        self.assertTrue(yaw < 20 and pitch == -40 and fov < 60, (yaw, pitch, fov))

        self.warpline.stop()
        again = self.start(VIEW, folder=self.warpline.folder)
        self.assertEqual(round(again.api("GET", "views/door")["yaw"], 3), yaw)

    async def test_a_slow_move_can_be_stopped_on_its_way(self) -> None:
        await self.begin()
        await self.ptz.AbsoluteMove({**DOOR, "Position": {"PanTilt": {"x": 1, "y": 0}}, "Speed": vector(0.01, 0.01)})
        await asyncio.sleep(0.3)
        self.assertEqual(await self.moves(), ("MOVING", "IDLE"))
        await self.ptz.Stop(DOOR)
        self.assertTrue(10 < (await self.aim_at_rest())[0] < 170)
        await self.ptz.AbsoluteMove({**DOOR, "Position": {"PanTilt": {"x": 1, "y": 0}}, "Speed": vector(0.01, 0.01)})
        await self.ptz.RelativeMove({**DOOR, "Translation": vector(0, 0)})
        self.assertEqual(await self.moves(), ("IDLE", "IDLE"))
        self.assertTrue(10 < (await self.aim_at_rest())[0] < 170)

    async def test_refusals_have_the_codes_of_the_specification(self) -> None:
        await self.begin(f'{VIEW}[views.whole]\nprojection = "source"\n')
        millimetres = {"x": 0.5, "space": "http://www.onvif.org/ver10/tptz/ZoomSpaces/PositionSpaceMillimeter"}
        for operation, arguments, code in [
            ("AbsoluteMove", {**DOOR, "Position": {"Zoom": millimetres}}, "SpaceNotSupported"),
            ("GetStatus", {"ProfileToken": "whole"}, "NoPTZProfile"),
            ("GetNode", {"NodeToken": "whole"}, "NoEntity"),
            ("GetConfigurationOptions", {"ConfigurationToken": "whole"}, "NoConfig"),
        ]:
            with self.assertRaises(Fault) as refusal:
                await getattr(self.ptz, operation)(arguments)
            self.assertEqual([one.localname for one in refusal.exception.subcodes], ["InvalidArgVal", code])

    async def test_presets_and_home_are_shared_with_the_page(self) -> None:
        await self.begin()
        odd = '<Tür> & "Tor" ]]>\''
        self.warpline.api("PATCH", "views/door", {"yaw": 90})
        self.warpline.api("PUT", "views/door/presets/from%20the%20page")
        self.warpline.api("PATCH", "views/door", {"yaw": -45})
        tokens = [await self.ptz.SetPreset({**DOOR, **more}) for more in ({"PresetName": odd}, {}, {})]
        self.assertEqual(tokens, [odd, "1", "2"])
        await self.ptz.RemovePreset({**DOOR, "PresetToken": "1"})
        presets = {one.Name: one.PTZPosition.PanTilt.x for one in await self.ptz.GetPresets(DOOR)}
        self.assertEqual(presets, {"2": -0.25, odd: -0.25, "from the page": 0.5})
        self.assertEqual(self.warpline.api("GET", "views/door")["presets"], list(presets))

        await self.ptz.GotoHomePosition(DOOR)
        self.assertEqual(await self.aim_at_rest(), [10, -40, 60])
        await self.ptz.GotoPreset({**DOOR, "PresetToken": "from the page"})
        await self.ptz.SetHomePosition(DOOR)
        await self.ptz.GotoPreset({**DOOR, "PresetToken": odd})
        self.assertEqual(await self.aim_at_rest(), [-45, -40, 60])
        await self.ptz.GotoHomePosition(DOOR)
        self.assertEqual(await self.aim_at_rest(), [90, -40, 60])
        with self.assertRaisesRegex(Fault, "cannot be named"):
            await self.ptz.SetPreset({**DOOR, "PresetName": ".."})
        with self.assertRaisesRegex(Fault, "unknown preset"):
            await self.ptz.GotoPreset({**DOOR, "PresetToken": "1"})

    async def test_a_tour_waits_for_a_recorder_and_then_goes_on(self) -> None:
        await self.begin()
        for name, yaw in (("a", 20), ("b", 30)):
            self.warpline.api("PATCH", "views/door", {"yaw": yaw})
            self.warpline.api("PUT", f"views/door/presets/{name}")

        async def visit(*yaws: float) -> None:
            def has_arrived() -> bool:
                return self.warpline.api("GET", "views/door")["now"]["yaw"] in yaws

            await eventually(f"yaw {yaws}", lambda: asyncio.to_thread(has_arrived))

        self.warpline.api("PATCH", "views/door", {"tour": 0.5})
        saved = (self.warpline.folder / "state.json").stat().st_mtime_ns
        for yaw in (20, 30, 20):
            await visit(yaw)
        self.assertEqual((self.warpline.folder / "state.json").stat().st_mtime_ns, saved)
        start = time.monotonic()
        await self.ptz.AbsoluteMove({**DOOR, "Position": {"PanTilt": {"x": -0.5, "y": 0}}})
        await visit(-90)
        await visit(20, 30)
        self.assertGreater(time.monotonic() - start, 5)
