"""Motion events through pull points."""

from __future__ import annotations

import asyncio
import datetime

from lxml import etree
from zeep.exceptions import Fault

from . import schemas
from .rig import WATCH_TOKEN, OnvifTest, Warpline, eventually
from .test_access import PATH, envelope

VIEWS = '[views.door]\nsize = "64x36"\nyaw = 0\n[views.behind]\nsize = "64x36"\nyaw = 180\nfov = 30\n'
TOPICS = ["tns1:RuleEngine/CellMotionDetector/Motion", "tns1:VideoSource/MotionAlarm"]


def call(warpline: Warpline, operation: str, content: str, path: str = PATH) -> etree._Element:
    body = f'<{operation} xmlns="http://www.onvif.org/ver10/events/wsdl">{content}</{operation}>'
    text = envelope(body, f"<Action>{operation}Request</Action><MessageID>urn:a</MessageID>")
    reply = etree.fromstring(warpline.request("POST", path, text)[1])
    schemas.check(reply)
    return reply


class Events(OnvifTest):
    def test_a_filter_that_cannot_be_kept_gets_the_fault_of_the_wsdl(self) -> None:
        warpline = self.start(VIEWS, has_token=False)
        for content, fault in [
            ("<TopicExpression>tns1:Device//.</TopicExpression>", "TopicNotSupportedFault"),
            ("<MessageContent>boolean(//tt:SimpleItem)</MessageContent>", "InvalidMessageContentExpressionFault"),
        ]:
            reply = call(warpline, "CreatePullPointSubscription", f"<Filter>{content}</Filter>")
            self.assertEqual(reply.find(".//{*}Detail")[0].tag, f"{{http://docs.oasis-open.org/wsn/b-2}}{fault}")
            headers = [header.text for header in reply.find("{*}Header")]
            self.assertEqual(headers, ["http://www.w3.org/2005/08/addressing/soap/fault", "urn:a"])

    def test_a_subscription_outlasts_a_pull_by_its_time_out(self) -> None:
        warpline = self.start(VIEWS, has_token=False)
        created = call(
            warpline, "CreatePullPointSubscription", "<InitialTerminationTime>PT20S</InitialTerminationTime>"
        )
        path = "/" + created.findtext(".//{*}Address").split("/", 3)[3]
        reply = call(warpline, "PullMessages", "<Timeout>PT90S</Timeout><MessageLimit>1</MessageLimit>", path)
        now, end = (datetime.datetime.fromisoformat(one.text) for one in reply.find(".//{*}PullMessagesResponse")[:2])
        self.assertAlmostEqual((end - now).total_seconds(), 90, delta=1)

    async def test_motion_is_told_for_the_view_that_sees_it_and_measured_only_while_somebody_listens(self) -> None:
        warpline = self.start(VIEWS)
        camera = await self.connect(warpline.port, WATCH_TOKEN)
        self.assertNotIn("motion", warpline.api("GET", "views/door"))
        manager = await camera.create_pullpoint_manager(datetime.timedelta(minutes=10), lambda: None)
        self.addAsyncCleanup(manager.shutdown)
        pull_point = manager.get_service()

        async def pull(seconds: float = 30, limit: int = 100) -> list[str]:
            reply = await pull_point.PullMessages(
                {"Timeout": datetime.timedelta(seconds=seconds), "MessageLimit": limit}
            )
            bodies = [(one.Topic._value_1, one.Message._value_1) for one in reply.NotificationMessage]
            return [
                f"{topic} {body.Source.SimpleItem[0].Value} {body.PropertyOperation} {body.Data.SimpleItem[0].Value}"
                for topic, body in bodies
            ]

        def told(*events: str) -> list[str]:
            return [f"{topic} {event}" for event in events for topic in TOPICS]

        first = told("door Initialized false", "behind Initialized false")
        self.assertEqual([await pull(limit=3), await pull()], [first[:3], first[3:]])
        await eventually("a reading", lambda: asyncio.to_thread(lambda: "motion" in warpline.api("GET", "views/door")))
        warpline.api("PATCH", "views/door", {"yaw": 40, "glide": 0.3})
        self.assertEqual(await pull(0.6), [])

        warpline.has_motion = True
        self.assertEqual(await pull(), told("door Changed true"))
        await manager.set_synchronization_point()
        self.assertEqual(await pull(), told("door Initialized true", "behind Initialized false"))
        warpline.has_motion = False
        self.assertEqual(await pull(), told("door Changed false"))

        subscription = await camera.create_subscription_service("PullPointSubscription")
        renewed = await subscription.Renew({"TerminationTime": "PT100S"})
        self.assertAlmostEqual((renewed.TerminationTime - renewed.CurrentTime).total_seconds(), 100, delta=1)
        await subscription.Unsubscribe()
        with self.assertRaisesRegex(Fault, "no such subscription") as refusal:
            await pull()
        self.assertEqual(refusal.exception.detail[0].tag, "{http://docs.oasis-open.org/wsrf/r-2}ResourceUnknownFault")
        await eventually("rest", lambda: asyncio.to_thread(lambda: "motion" not in warpline.api("GET", "views/door")))

    async def test_subscriptions_expire_and_are_limited(self) -> None:
        events = await (await self.connect(self.start(VIEWS).port)).create_events_service()
        longest = await events.CreatePullPointSubscription({"InitialTerminationTime": "P7D"})
        self.assertAlmostEqual((longest.TerminationTime - longest.CurrentTime).total_seconds(), 3600, delta=1)
        for _ in range(126):
            await events.CreatePullPointSubscription({"InitialTerminationTime": "PT10M"})
        await events.CreatePullPointSubscription({"InitialTerminationTime": "PT0.1S"})
        await asyncio.sleep(0.2)
        await events.CreatePullPointSubscription()
        with self.assertRaisesRegex(Fault, "all 128 pull points"):
            await events.CreatePullPointSubscription()
