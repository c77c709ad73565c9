"""Binds a DAG's tasks to the pool of the Pollen workflow that names the DAG.

Pollen creates the pool and then writes a line DAG=POOL into an Airflow Variable. So parsing never
waits for Pollen, and no task is bound to a pool that does not exist yet.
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

VARIABLE = "pollen_pools"
DEFAULT_POOL = "default_pool"
CACHE_SECONDS = 10


@hookimpl
def task_policy(task: BaseOperator) -> None:
    """Leaves alone a task whose author chose a pool."""
    if task.pool == DEFAULT_POOL and (pool := _pools(int(time.monotonic() / CACHE_SECONDS)).get(task.dag_id)):
        task.pool = pool


@lru_cache(maxsize=1)
def _pools(_period: int) -> dict[str, str]:
    """Cached, so that a file costs one look-up however many tasks it has."""
    try:
        # Policies are loaded while Airflow itself is still being imported.
        from airflow.sdk import Variable

        lines = (Variable.get(VARIABLE, default=None) or "").splitlines()
        return {dag.strip(): pool.strip() for dag, _, pool in (line.partition("=") for line in lines)}
    except Exception:  # it would become the DAG's import error
        log.exception("Cannot read the Variable %s; tasks keep their own pools", VARIABLE)
        return {}
