"""Runs GStreamer's RTSP server on loopback, and prints its port. Each argument is PATH=PIPELINE."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402


def main() -> None:
    Gst.init(None)
    server, login, token = GstRtspServer.RTSPServer(), GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    login.add_basic(GstRtspServer.RTSPAuth.make_basic("me", "a%0Xb"), token)
    server.set_auth(login)
    server.set_address("127.0.0.1")
    server.set_service("0")
    rights = Gst.Structure.new_from_string("viewer, media.factory.access=true, media.factory.construct=true")
    for path, pipeline in (argument.split("=", 1) for argument in sys.argv[1:]):
        factory = GstRtspServer.RTSPMediaFactory()
        factory.set_launch(f"( {pipeline} )")
        factory.add_role_from_structure(rights)
        server.get_mount_points().add_factory(path, factory)
    server.attach(None)
    print(server.get_bound_port(), flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    main()
