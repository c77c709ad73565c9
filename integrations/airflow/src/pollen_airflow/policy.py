"""Binds a DAG's tasks to the pool of the Pollen workflow that names the DAG.

Pollen creates the pool and then writes its name into an Airflow Variable. So parsing never waits for
Pollen, and no task is bound to a pool that does not exist yet.
"""

from __future__ import annotations

import logging
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from airflow.policies import hookimpl

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator

log = logging.getLogger(__name__)

VARIABLE_PREFIX = "pollen_pool."
DEFAULT_POOL = "default_pool"
CACHE_SECONDS = 10


@hookimpl
def task_policy(task: BaseOperator) -> None:
    """Leaves alone a task whose author chose a pool."""
    if task.pool == DEFAULT_POOL and (pool := _pool_of(task.dag_id, int(time.monotonic() / CACHE_SECONDS))):
        task.pool = pool


@lru_cache(maxsize=1024)
def _pool_of(dag_id: str, _period: int) -> str | None:
    """Cached, so that a DAG costs one look-up however many tasks it has."""
    try:
        # Policies are loaded while Airflow itself is still being imported.
        from airflow.sdk import Variable

        pool: str | None = Variable.get(VARIABLE_PREFIX + dag_id, default=None)
    except Exception:  # it would become the DAG's import error
        log.exception("Cannot look up the Pollen pool of %s; its tasks keep their own", dag_id)
        return None
    return pool
