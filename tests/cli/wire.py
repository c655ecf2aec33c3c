"""qperf's control protocol, written apart from the program so that each checks the other."""

import socket
import struct
import threading

BEFORE = b"synchronization before test"
AFTER = b"synchronization after test"
INDEX = {"conf": 0, "quit": 1, "rds_bw": 2, "tcp_bw": 8, "tcp_lat": 9, "udp_bw": 10, "udp_lat": 11}
FIELDS = """access_recv affinity alt_port flip msg_size mtu_size no_msgs poll_mode port rd_atomic
service_level sock_buf_size src_path_bits time timeout use_cm""".split()
OFFER = b"hawser/1"


def request(test, version=(0, 4, 11), texts=b"", **values):
    values = {"msg_size": 64, "time": 1, "timeout": 5, **values}
    numbers = [values.get(name, 0) for name in FIELDS]
    return struct.pack("<4H16I128s", *version, INDEX.get(test, test), *numbers, texts)


def note(**values):
    body = "".join(f"{name}={value}\0" for name, value in values.items()).encode()
    return struct.pack("<I", len(body)) + body


def receive(peer, size):
    data = b""
    while len(data) < size and (block := peer.recv(size - len(data))):
        data += block
    return data


def receive_port(peer):
    return struct.unpack("<I", receive(peer, 4))[0]


def results(seconds, received_bytes, messages):
    ticks = round(seconds * 100)
    clocks = [ticks, ticks // 2, 1, ticks // 4, 9, 2, 3, 4, 5]
    traffic = [0, 0, 0, received_bytes, messages, 2] + [0] * 6
    return struct.pack("<3I30Q4x", 8, 100, 0, *[0] * 9, *clocks, *traffic)


class Scripted:
    """A server that runs `script(control, request)` for each client, and keeps the requests."""

    def __init__(self, script):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.requests = []
        threading.Thread(target=self.serve, args=[script], daemon=True).start()

    def serve(self, script):
        while True:
            try:
                control, _ = self.listener.accept()
            except OSError:
                return
            threading.Thread(target=self.visit, args=[script, control], daemon=True).start()

    def visit(self, script, control):
        with control:
            self.requests.append(asked := receive(control, 200))
            script(control, asked)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def serve_tcp(control, answer, use_data=lambda data: None):
    """One TCP test, whose results are `answer`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        control.sendall(struct.pack("<I", listener.getsockname()[1]))
        with listener.accept()[0] as data:
            control.sendall(BEFORE)
            receive(control, len(BEFORE))
            use_data(data)
            control.sendall(answer)
            receive(control, len(AFTER))
