"""Turns what Airflow reports into the events of Pollen's /v1/airflow/events.

The DAG hooks run inside the scheduler's loop, so a hook only reads attributes and queues a line.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow.listeners import hookimpl
from airflow.sdk._shared.secrets_masker import redact

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import TaskInstance
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    from pollen_airflow.sender import Sender

log = logging.getLogger(__name__)

MAX_CONF_BYTES = 256 * 1024
MAX_ERROR_CHARACTERS = 4000


class Listener:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    @hookimpl
    def on_dag_run_success(self, dag_run: DagRun) -> None:
        self._dag_run_ended(dag_run, "success")

    @hookimpl
    def on_dag_run_failed(self, dag_run: DagRun) -> None:
        self._dag_run_ended(dag_run, "failed")

    @hookimpl
    def on_task_instance_success(self, task_instance: RuntimeTaskInstance | TaskInstance) -> None:
        with _contained():
            self._send(_task_event(task_instance, "success"), _conf_of(task_instance))

    @hookimpl
    def on_task_instance_failed(
        self, task_instance: RuntimeTaskInstance | TaskInstance, error: str | BaseException | None
    ) -> None:
        with _contained():
            event = _task_event(task_instance, "up_for_retry" if task_instance.state == "up_for_retry" else "failed")
            if error is not None:
                text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
                event["error"] = str(redact(text))[:MAX_ERROR_CHARACTERS]
            self._send(event, _conf_of(task_instance))

    @hookimpl
    def before_stopping(self) -> None:
        # A task's process ends right after its last hook, and would take the queue with it.
        with _contained():
            self._sender.flush()

    def _dag_run_ended(self, dag_run: DagRun, state: str) -> None:
        with _contained():
            if dag_run.end_date is None:
                return  # marked failed by hand, but its teardown tasks have yet to run
            event = {"dag_id": dag_run.dag_id, "dag_run_id": dag_run.run_id, "state": state}
            self._send({**event, "end_date": dag_run.end_date.isoformat()}, dag_run.conf)

    def _send(self, event: dict[str, Any], conf: object) -> None:
        if _fits(conf):
            event["conf"] = conf
        self._sender.send(json.dumps(event).encode())


@contextmanager
def _contained() -> Iterator[None]:
    """Keeps a fault here from Airflow, and from the listeners that come after this one."""
    try:
        yield
    except Exception:
        log.exception("Cannot report to Pollen, which will find the outcome by polling")


def _task_event(task: RuntimeTaskInstance | TaskInstance, state: str) -> dict[str, Any]:
    return {
        "dag_id": task.dag_id,
        "dag_run_id": task.run_id,
        "task_id": task.task_id,
        "map_index": -1 if task.map_index is None else task.map_index,
        "try_number": task.try_number,
        "state": state,
    }


def _conf_of(task: RuntimeTaskInstance | TaskInstance) -> object:
    # The scheduler and the API server pass a database row, and a worker its own kind of task instance.
    dag_run = getattr(task, "dag_run", None) or task.get_template_context()["dag_run"]
    return dag_run.conf


def _fits(conf: object) -> bool:
    try:
        return len(json.dumps(conf, allow_nan=False)) <= MAX_CONF_BYTES
    except (TypeError, ValueError):
        return False
