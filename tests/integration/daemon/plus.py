"""The daemon between a server that follows Plus's rules and clients that greet as Slicer does."""

import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pyigtl.messages import CRC64
from serving import free_port, serve, wait_until

POSE = struct.pack(">12f", 0.2, 0, 0, 0, 0.4, 0, 0, 0, 1, 10, 20, 30)
SCAN = b"BModeVideo_Reference"
RANDOM = np.random.default_rng(0)


def pack(kind, name, time, content, metadata=None, crc=True):
    index = b"".join(struct.pack(">HHI", len(key), 3, len(value)) for key, value in (metadata or {}).items())
    index, text = (
        struct.pack(">H", len(index) // 8) + index,
        b"".join(map(b"".join, (metadata or {}).items())),
    )
    body = struct.pack(">HHII", 12, len(index), len(text), 0) + content + index + text
    return struct.pack(">H12s20sQQQ", 2, kind, name, int(time * 2**32), len(body), crc and CRC64(body)) + body


def image(name, time, pixels, **options):
    scalar, order = {"|u1": (3, 2), "<i2": (4, 2), ">i2": (4, 1), "<f4": (10, 2)}[pixels.dtype.str]
    size = struct.pack(">3H", pixels.shape[1], pixels.shape[0], 1)
    fields = struct.pack(">HBBBB", 1, pixels[0, 0].size, scalar, order, 1) + size + POSE + bytes(6) + size
    return pack(b"IMAGE", name, time, fields + pixels.tobytes(), **options)


def speckle(kind="u1", shape=(30, 40)):
    return RANDOM.integers(*((60, 200) if kind == "u1" else (-900, 900)), shape).astype(kind)


class Peer:
    def __init__(self, connection):
        connection.settimeout(60)
        self.close = lambda: connection.shutdown(socket.SHUT_WR)
        self.send, self.file = connection.sendall, connection.makefile("rb")

    def read(self, skip=b"STATUS"):
        header = self.file.read(58)
        message = header + self.file.read(struct.unpack(">Q", header[42:50])[0])
        return self.read(skip) if kind_of(message) == skip else message


def kind_of(message):
    return message[2:14].rstrip(b"\0")


def join(port, plus):
    """A client, once the daemon has taken it in."""
    host = "127.0.0.1"
    wait_until("the sink listens", lambda: socket.socket().connect_ex((host, port)) == 0)
    client, greeting = Peer(socket.create_connection((host, port))), pack(b"STATUS", b"", port, bytes(31))
    client.send(greeting)
    assert plus.read(None) == greeting
    return client


def start(server):
    plus = Peer(server.accept()[0])
    greeting = plus.read(None)
    assert greeting[:2] == b"\0\2" and kind_of(greeting) == b"STATUS"
    assert struct.unpack(">Q", greeting[50:58])[0] == CRC64(greeting[58:])
    return plus


def stream(server, keys):
    address = f"igtl://127.0.0.1:{server.getsockname()[1]}?device={SCAN.decode()}Frame"
    return f'[[stream]]\nname = "a"\nsource = "{address}"\n{keys}'


def all_passes_in_order_and_nothing_is_made_up(server):
    port = free_port()
    with serve(sys.argv[1], stream(server, f'timeout = 3\nsinks = ["igtl://127.0.0.1:{port}"]')) as daemon:
        plus = start(server)
        slicer = join(port, plus)
        for time, kind in enumerate(["u1", "<i2", ">i2"], 100):
            pixels = speckle(kind)
            sent = [
                pack(b"STRING", b"DepthMm", time, b"\0\3\0\x0250"),
                image(SCAN, time, pixels, metadata={b"Gain": b"3"}, crc=False),
                pack(b"TRANSFORM", b"StylusToReference", time, POSE, {b"TransformStatus": b"MISSING"}),
                image(b"Second", time, speckle()),
                pack(b"POLYDATA", b"Mesh", time, bytes(100_000)),
                image(b"Volume", time, speckle("<f4")),
            ]
            plus.send(b"".join(sent))
            got = [slicer.read() for _ in sent]
            assert got[:1] + got[2:] == sent[:1] + sent[2:]
            filtered = np.frombuffer(got[1], kind, pixels.size, 142)
            assert got[1][:50] + got[1][58:142] == sent[1][:50] + sent[1][58:142] and got[1].endswith(
                b"Gain3"
            )
            assert filtered.std() < pixels.std() and abs(filtered.mean() - pixels.mean()) < 0.2 * pixels.std()
        command = pack(b"COMMAND", b"CMD_1", 1, b"StartRecording")
        slicer.send(command)
        assert plus.read(None) == command

        # The images pause, and the tracking goes on.
        states, statuses = set(), set()
        while b"No signal" not in statuses:
            plus.send(sent[2])
            while (message := slicer.read(None)) != sent[2]:
                assert kind_of(message) == b"STATUS"
                statuses.add(message[88:-1])
            states.add(daemon.streams()[0]["state"])
        assert states - {"live", "lost"} == {"waiting"} and b"No new frame" in statuses
        plus.send(image(SCAN, 200, speckle()))
        assert kind_of(slicer.read()) == b"IMAGE"


def a_restart_of_the_server_loses_no_frame_device_or_subscription(server):
    port = free_port()
    config = stream(server, f'sinks = ["igtl://127.0.0.1:{port}"]').replace(
        f"?device={SCAN.decode()}Frame", ""
    )
    with serve(sys.argv[1], config):
        plus = start(server)
        slicer, asked = (
            join(port, plus),
            [pack(kind, b"", 1, bytes(36)) for kind in [b"STT_TDATA", b"COMMAND"]],
        )
        slicer.send(b"".join(asked))
        assert [plus.read(None) for _ in asked] == asked
        plus.send(b"".join(image(SCAN, time, speckle()) for time in range(1, 5)))
        plus.close()
        assert [slicer.read()[37] for _ in range(4)] == [1, 2, 3, 4]

        plus, sent = start(server), [image(b"Webcam", 9, speckle()), image(SCAN, 9, speckle())]
        assert plus.read(None) == asked[0]
        plus.send(b"".join(sent))
        assert [slicer.read() == message for message in sent] == [True, False]


def other_pictures_reach_only_unfiltered_sinks_while_it_blanks(server):
    ports = [free_port() for _ in range(2)]
    keys = f"""region = "5,5,20,20"
        blank_outside = true
        sinks = ["igtl://127.0.0.1:{ports[0]}", {{ uri = "igtl://127.0.0.1:{ports[1]}", unfiltered = true }}]"""
    with serve(sys.argv[1], stream(server, keys)):
        plus = start(server)
        blanked, whole = join(ports[0], plus), join(ports[1], plus)
        sent = [
            image(b"Second", 1, speckle()),
            pack(b"TRACKEDFRAME", b"T", 1, bytes(99)),
            pack(b"POINT", b"P", 1, b""),
        ]
        plus.send(b"".join(sent))
        assert [whole.read() for _ in sent] == sent and blanked.read() == sent[2]


def sequences_hold_poses_and_survive_a_kill(server, shape, kind):
    with tempfile.TemporaryDirectory() as folder:
        sinks = ", ".join(f'{{ uri = "{folder}/s.igs.{end}", unfiltered = true }}' for end in ["mha", "nrrd"])
        frames = speckle(kind, (6, *shape))
        with serve(sys.argv[1], stream(server, f"timeout = 30\nsinks = [{sinks}]")) as daemon:
            plus = start(server)
            wait_until(
                "the sinks are open",
                lambda: all(s["recording"]["free_bytes"] for s in daemon.streams()[0]["sinks"]),
            )
            for index, pixels in enumerate(frames):
                time, status = 1000 + index / 32, {b"TransformStatus": b"MISSING" if index == 2 else b"OK"}
                pose = POSE[:36] + struct.pack(">3f", index, 0, 0)
                plus.send(image(SCAN, time, pixels, metadata={b"Note": b"a\nElementDataFile = LOCAL"}))
                plus.send(pack(b"TRANSFORM", b"ProbeToTracker", time, pose, status) if index < 5 else b"")
                wait_until("it is taken", lambda sent=index: daemon.streams()[0]["frames_out"] > sent)

            def are_whole():
                heads = [path.read_bytes()[:300] for path in Path(folder).iterdir()]
                return len(heads) == 2 and all(b"  6\n" in head for head in heads)

            wait_until("all frames are written", are_whole)
            daemon.process.send_signal(signal.SIGKILL)
        for path in sorted(Path(folder).iterdir()):
            assert path.name.startswith("s-") and path.suffixes[-2] == ".igs"
            # As if the kill had come in the middle of the next frame.
            path.write_bytes(path.read_bytes() + bytes(100))
            copy = f"{folder}/copy{path.suffix}"
            subprocess.run([sys.argv[1], "process", path, "-o", copy, "--chain=none"], check=True)
            for read in map(sitk.ReadImage, [path, copy][: 1 + (path.suffix == ".mha")]):
                assert np.array_equal(sitk.GetArrayFromImage(read), frames)

                def field(name, read=read):
                    return [read.GetMetaData(f"Seq_Frame{index:04}_{name}") for index in range(6)]

                assert list(map(float, field("Timestamp"))) == [1000 + index / 32 for index in range(6)]
                assert field("ProbeToTrackerTransformStatus") == [
                    "OK",
                    "OK",
                    "MISSING",
                    "OK",
                    "OK",
                    "MISSING",
                ]
                assert [ok == "OK" for ok in field("BModeVideoToReferenceTransformStatus")] == [
                    1,
                    1,
                    0,
                    1,
                    1,
                    0,
                ]
                assert field("ProbeToTrackerTransform")[3] == "0.2 0 0 3 0 0.4 0 0 0 0 1 0 0 0 0 1"
                own = np.array(field("BModeVideoToReferenceTransform")[0].split(), float).reshape(4, 4)
                assert np.allclose(own @ [19.5, 14.5, 0, 1], [10, 20, 30, 1])


for test, *arguments in [
    [all_passes_in_order_and_nothing_is_made_up],
    [a_restart_of_the_server_loses_no_frame_device_or_subscription],
    [other_pictures_reach_only_unfiltered_sinks_while_it_blanks],
    [sequences_hold_poses_and_survive_a_kill, (30, 40), ">i2"],
    [sequences_hold_poses_and_survive_a_kill, (30, 40, 3), "u1"],
]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        test(listener, *arguments)
