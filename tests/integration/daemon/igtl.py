"""OpenIGTLink through the daemon, with pyigtl packing and unpacking every message."""

import socket
import struct
import sys
import time

import numpy as np
import pyigtl
from pyigtl.messages import CRC64, MessageBase
from serving import free_port, serve, wait_until

POSE = np.array([[0, -0.2, 0, 10], [0.3, 0, 0, -20], [0, 0, 1.5, 30], [0, 0, 0, 1]])


def connect(port):
    clients = []

    def attempt():
        try:
            clients.append(socket.create_connection(("127.0.0.1", port), timeout=60))
        except ConnectionRefusedError:
            pass
        return clients

    wait_until("the sink listens", attempt)
    return clients[0].makefile("rb")


def receive(stream, device):
    deadline = time.monotonic() + 60
    while True:
        assert time.monotonic() < deadline, f"nothing came from {device}"
        header = stream.read(58)
        fields = MessageBase.parse_header(header)
        body = stream.read(fields["body_size"])
        assert struct.unpack(">Q", header[50:])[0] == CRC64(body)
        if fields["device_name"] == device:
            message = MessageBase.create_message(fields["message_type"])
            message.unpack(fields, body)
            yield message


source, after, before, simulated = socket.create_server(("127.0.0.1", 0)), *(free_port() for _ in range(3))
source.settimeout(60)
config = f"""
    [[stream]]
    name = "tracked"
    source = "igtl://127.0.0.1:{source.getsockname()[1]}"
    timeout = 30
    sinks = ["igtl://127.0.0.1:{after}", {{ uri = "igtl://127.0.0.1:{before}", unfiltered = true }}]
    [[stream]]
    name = "sim"
    source = "sim://?size=65x49"
    sinks = ["igtl://127.0.0.1:{simulated}?version=2"]
"""
with serve(sys.argv[1], config) as daemon:
    scanner = source.accept()[0]
    clients = [connect(after), connect(before)]
    random = np.random.default_rng(0)
    cases = [(1, (1, 48, 65), "u1"), (2, (1, 48, 65), "u1"), (2, (1, 30, 41, 3), "u1"), (1, (40, 50), "<u2")]
    for index, (version, shape, kind) in enumerate(cases):
        pixels = random.integers(80, 140, shape).astype(kind)
        sent = pyigtl.ImageMessage(pixels, POSE, "ras", 1.7e9 + index + 0.25, "Image")
        sent.header_version, sent.metadata = version, {"Depth": "9 cm"} if version == 2 else {}
        scanner.sendall(sent.pack())
        filtered, unfiltered = (
            next(m for m in receive(client, "Image") if m.timestamp == sent.timestamp) for client in clients
        )
        for found in filtered, unfiltered:
            assert (found.header_version, found.metadata) == (version, sent.metadata)
            assert found.world_coordinate_system == "ras"
            assert np.allclose(found.ijk_to_world_matrix, POSE, atol=1e-4)
        assert np.array_equal(unfiltered.image.ravel(), pixels.ravel())
        assert filtered.image.shape == unfiltered.image.shape and filtered.image.std() < 0.95 * pixels.std()

    scanner.sendall(pyigtl.TransformMessage(POSE, 1.7e9, "ProbeToTracker").pack())
    found = next(receive(clients[0], "ProbeToTracker"))
    assert np.allclose(found.matrix, POSE) and found.timestamp == 1.7e9

    def error():
        return daemon.streams()[0]["error"] or ""

    damaged = bytearray(sent.pack())
    damaged[-1] ^= 1
    scanner.sendall(damaged)
    wait_until("the CRC is noticed", lambda: "CRC" in error())
    assert daemon.streams()[0]["frames_in"] == len(cases)
    scanner.sendall(damaged[:42] + struct.pack(">QQ", 1 << 60, 0))
    wait_until("the length is refused", lambda: "claims" in error())
    source.accept()

    client = pyigtl.OpenIGTLinkClient("127.0.0.1", simulated)
    found = client.wait_for_message("sim", timeout=60)
    client.stop()
    assert found.image.shape == (1, 49, 65) and found.header_version == 2
    assert found.world_coordinate_system == "ras"
    assert np.allclose(found.ijk_to_world_matrix, np.diag([-1, -1, 1, 1]))
