"""A loopback server for injecting faults. Real servers are in test_real_models.py."""

import contextlib
import http.server
import itertools
import json
import sys
import threading
import time


class FakeServer(http.server.ThreadingHTTPServer):
    """`fault(number, body)` may return a status, (status, message), "cut", "stall" or a reply.

    With `streams`, it honours a request for a stream. `root` is its model's checkpoint.
    """

    request_queue_size = 256

    def __init__(
        self, fault=lambda number, body: None, owner="somebody", delay=0.0, most=1000, streams=False
    ):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fault, self.owner, self.delay, self.most = fault, owner, delay, most
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.times, self.numbers = [], [], itertools.count()
        self.paths, self.streams, self.root = [], streams, None
        self.loading = 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.socket.close()

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], OSError | json.JSONDecodeError):  # from killed clients
            super().handle_error(request, address)


def chat(content, **fields):
    return {"message": {"content": content}, "finish_reason": "stop"} | fields


def _events(reply, body):
    """The choices take turns. Each sends its text in two parts, and then its finish reason."""
    for step in range(3):
        for index, choice in enumerate(reply.get("choices", ())):
            whole = choice.get("message", {})
            text = whole.get("content")
            if isinstance(text, str):
                delta = (whole | {"content": text[:5]}, {"content": text[5:]}, {})[step]
            else:
                delta = {} if step else whole
            part = {"delta": delta} if "messages" in body else {"text": delta.get("content")}
            part |= (
                {},
                {"logprobs": choice.get("logprobs")},
                {"finish_reason": choice.get("finish_reason")},
            )[step]
            yield {"choices": [part | {"index": index}]}
    last = {
        key: value for key, value in reply.items() if key != "usage" or "stream_options" in body
    }
    yield last | {"choices": []}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        listing = {"data": [{"id": "m", "owned_by": self.server.owner, "root": self.server.root}]}
        if self.server.loading:  # for this many more requests
            self.server.loading -= 1
            return self._send(503, {})
        self._send(*((200, listing) if self.path == "/v1/models" else (404, {})))

    def do_POST(self):
        server, number = self.server, next(self.server.numbers)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(body | {"key": self.headers["Authorization"]})
        server.paths.append(self.path)
        server.times.append(time.monotonic())
        fault = server.fault(number, body)
        time.sleep(3 if fault == "stall" else server.delay)
        if isinstance(fault, int | tuple):
            status, message = fault if isinstance(fault, tuple) else (fault, "no")
            return self._send(status, {"error": {"message": message}})
        texts = [f"    return {number}.{i}" for i in range(min(body.get("n", 1), server.most))]
        reply = {
            "choices": [chat(text, text=text) for text in texts],
            "usage": {"completion_tokens": len(texts)},
        }
        reply = fault if isinstance(fault, dict) else reply
        events = _events(reply, body) if server.streams and body.get("stream") else None
        self._send(200, reply, events, cut=fault == "cut")

    def _send(self, status, value, events=None, cut=False):
        data = json.dumps(value).encode()
        self.send_response(status)
        if events:
            self.send_header("Content-Type", "text/event-stream")
            lines = [": waiting", *(f"data: {json.dumps(e)}" for e in events), "data: [DONE]", ""]
            data = "\r\n\r\n".join(lines).encode()
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.close_connection = cut
        with contextlib.suppress(OSError):
            self.wfile.write(data[: len(data) // 2] if cut else data)

    def log_message(self, *arguments):
        pass
