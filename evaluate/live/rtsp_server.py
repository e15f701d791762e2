"""An IP camera: serves the H.264 frames on its standard input through GStreamer's RTSP server, on loopback.

It runs on Debian's own Python, which has the GStreamer bindings, and so imports nothing of signscout.

/usr/bin/python3 rtsp_server.py PORT USER PASSWORD
"""

import sys
import threading
from typing import Any

_PIPELINE = """appsrc name=frames is-live=true do-timestamp=true format=time
    caps=video/x-h264,stream-format=byte-stream,alignment=au ! rtph264pay name=pay0 pt=96 config-interval=-1"""


def serve_frames(port: str, user: str, password: str) -> None:
    """Serve until standard input ends. Each frame there follows its size, as four big-endian bytes."""
    import gi

    gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
    from gi.repository import GLib, Gst, GstRtspServer

    Gst.init(None)
    sources: dict[Any, Any] = {}  # each client's appsrc, by its media

    def add_client(_: object, media: Any) -> None:
        sources[media] = media.get_element().get_by_name("frames")
        media.connect("unprepared", sources.pop)

    factory, permissions = GstRtspServer.RTSPMediaFactory(), GstRtspServer.RTSPPermissions()
    for action in ("access", "construct"):
        permissions.add_permission_for_role(user, f"media.factory.{action}", True)
    factory.set_launch(f"( {_PIPELINE} )")
    factory.set_permissions(permissions)
    factory.connect("media-configure", add_client)
    token, authentication = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
    token.set_string("media.factory.role", user)
    authentication.add_basic(GstRtspServer.RTSPAuth.make_basic(user, password), token)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
    server.set_auth(authentication)
    server.get_mount_points().add_factory("/stream", factory)
    server.attach(None)
    threading.Thread(target=GLib.MainLoop().run, daemon=True).start()
    while size := int.from_bytes(sys.stdin.buffer.read(4), "big"):
        frame = sys.stdin.buffer.read(size)
        for source in list(sources.values()):
            source.emit("push-buffer", Gst.Buffer.new_wrapped(frame))


if __name__ == "__main__":
    serve_frames(*sys.argv[1:])
