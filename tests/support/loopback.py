"""The HTTP server behind every stand-in for a service."""

import threading
from http.server import ThreadingHTTPServer


class Loopback(ThreadingHTTPServer):
    """It serves on a free port from the start, until it is stopped or its `with` block ends."""

    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.place}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()
