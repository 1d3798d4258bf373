"""A call that the network holds up, and delivers after its sender has given up on it."""

import socket
import threading
from contextlib import suppress

from tests.support.cluster import Cluster


class HoldingProxy:
    """Holds back the first call that has the marker, until it is released."""

    def __init__(self, marker):
        self._marker = marker
        self._listening = socket.create_server(("127.0.0.1", 0))
        self.port, self.target = self._listening.getsockname()[1], None
        self.released, self.answered = threading.Event(), threading.Event()
        self._late = None

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listening.shutdown(socket.SHUT_RDWR)
        self._listening.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listening.accept()
                with suppress(OSError):
                    far = socket.create_connection(("127.0.0.1", self.target))
                    for ends in ((near, far), (far, near)):
                        threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                if source is self._late:
                    self.answered.set()
                elif self._late is None and self._marker in data:
                    self._late = sink
                    self.released.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def test_a_replacement_that_arrives_late_does_not_undo_a_later_one(tmp_path):
    with HoldingProxy(b"first version") as proxy, Cluster(tmp_path, None, "--dead-after", "3s", stores=0) as cluster:
        member = cluster.new_store(None, 1, "--advertise", f"127.0.0.1:{proxy.port}")
        with socket.create_server(("127.0.0.1", 0)) as free:
            member.port = proxy.target = free.getsockname()[1]
        member.start()
        cluster.wait_until_whole()
        with cluster.open() as store:
            blob_id = store.put(b"original")
            store.replace(blob_id, b"first version")
            store.replace(blob_id, b"second version")
            proxy.released.set()
            assert proxy.answered.wait(30)
            assert store.get(blob_id) == b"second version"
