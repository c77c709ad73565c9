import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pollen_airflow import sender as sender_module
from pollen_airflow.sender import Sender


class Pollen(ThreadingHTTPServer):
    """Answers with each of `statuses` and then 202, but only while `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.statuses, self.requests, self.lines = [], [], []
        self.open = threading.Event()
        self.open.set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.server.open.wait(60)
        status = self.server.statuses.pop(0) if self.server.statuses else 202
        if status == 202:
            self.server.lines += body.split(b"\n")
        self.send_response(status)
        self.end_headers()


@pytest.fixture
def pollen(monkeypatch):
    monkeypatch.setattr(sender_module, "RETRY_PAUSES", (0.01, 0.01))
    monkeypatch.setattr(sender_module, "REQUEST_SECONDS", 60)
    with Pollen() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()


def eventually(done):
    deadline = time.monotonic() + 60
    while not done():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_events_arrive_in_order_with_the_token(pollen):
    sender = Sender(pollen.url + "/", "secret")
    lines = [b"%d" % n for n in range(120)]
    for line in lines:
        sender.send(line)
    sender.flush(60)
    assert pollen.lines == lines
    assert set(pollen.requests) == {("/v1/airflow/events", "Bearer secret")}


def test_a_stalled_pollen_holds_nobody_up_and_the_queue_is_bounded(pollen):
    pollen.open.clear()
    sender = Sender(pollen.url, "secret", capacity=2)
    sender.send(b"first")
    eventually(lambda: pollen.requests)
    for line in (b"dropped", b"second", b"third"):
        sender.send(line)
    sender.flush(0.01)
    assert pollen.lines == []
    pollen.open.set()
    sender.flush(60)
    assert pollen.lines == [b"first", b"second", b"third"]


def test_a_server_error_is_retried(pollen):
    pollen.statuses = [503, 429]
    Sender(pollen.url, "secret").send(b"event")
    eventually(lambda: pollen.lines == [b"event"])


def test_a_refusal_is_not_retried_and_is_logged_once(pollen, caplog):
    pollen.statuses = [401, 401]
    sender = Sender(pollen.url, "secret")
    for count, line in enumerate((b"a", b"b", b"c"), 1):
        sender.send(line)
        eventually(lambda count=count: len(pollen.requests) == count)
    sender.flush(60)
    assert pollen.lines == [b"c"]
    assert caplog.text.count("401") == 1
    assert "secret" not in caplog.text


def test_a_malformed_address_is_only_logged(caplog):
    sender = Sender("no scheme", "secret")
    sender.send(b"event")
    sender.flush(60)
    assert "Cannot post events" in caplog.text


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_sends_only_its_own(pollen):
    pollen.open.clear()
    sender = Sender(pollen.url, "secret")
    sender.send(b"in flight")
    eventually(lambda: pollen.requests)
    sender.send(b"queued")
    if (child := os.fork()) == 0:
        try:
            sender.send(b"child")
            sender.flush(60)
        finally:
            os._exit(0)
    pollen.open.set()
    os.waitpid(child, 0)
    sender.flush(60)
    assert sorted(pollen.lines) == [b"child", b"in flight", b"queued"]
