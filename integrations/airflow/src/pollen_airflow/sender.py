"""Posts events from a thread of its own. What it cannot deliver it drops, since Pollen also polls."""

import logging
import os
import threading
import time
import urllib.error
import urllib.request
from collections import deque

log = logging.getLogger(__name__)

BATCH_EVENTS = 50
RETRY_PAUSES = (0.5, 2.0)
REQUEST_SECONDS = 5.0
FLUSH_SECONDS = 2.0
WARNING_SECONDS = 60.0


class Sender:
    def __init__(self, url: str, token: str, capacity: int = 1000) -> None:
        self._url = url.rstrip("/") + "/v1/airflow/events"
        self._token = token
        self._capacity = capacity
        self._reset()
        # Airflow forks its workers. A child has no thread, and must not repeat its parent's events.
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._lines: deque[bytes] = deque(maxlen=self._capacity)
        self._thread: threading.Thread | None = None  # runs only while there are lines
        self._hurry = threading.Event()
        self._quiet_until = 0.0

    def send(self, line: bytes) -> None:
        """Queues one event and returns at once. A full queue loses its oldest."""
        with self._lock:
            self._lines.append(line)
            if self._thread is None:
                thread = threading.Thread(target=self._drain, name="pollen-sender", daemon=True)
                thread.start()
                self._thread = thread

    def flush(self, seconds: float = FLUSH_SECONDS) -> None:
        """Gives what is queued a last chance, for at most that long."""
        if thread := self._thread:
            self._hurry.set()
            thread.join(seconds)
            self._hurry.clear()

    def _drain(self) -> None:
        while batch := self._take():
            self._deliver(batch)

    def _take(self) -> list[bytes]:
        with self._lock:
            batch = [self._lines.popleft() for _ in range(min(len(self._lines), BATCH_EVENTS))]
            if not batch:
                self._thread = None
            return batch

    def _deliver(self, batch: list[bytes]) -> None:
        for pause in (*RETRY_PAUSES, None):
            try:
                self._post(b"\n".join(batch))
                return
            except Exception as error:
                refused = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429
                if refused or pause is None or self._hurry.wait(pause):
                    self._warn(error)
                    return

    def _post(self, body: bytes) -> None:
        request = urllib.request.Request(self._url, body, {"Content-Type": "application/x-ndjson"})
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        urllib.request.urlopen(request, timeout=REQUEST_SECONDS).close()

    def _warn(self, error: Exception) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + WARNING_SECONDS
            log.warning("Cannot post events to %s (%s); Pollen will find them by polling", self._url, error)
