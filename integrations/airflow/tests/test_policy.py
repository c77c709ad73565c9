import pytest
from airflow.sdk import DAG, BaseOperator, Variable

from pollen_airflow.policy import _pools, task_policy


@pytest.fixture(autouse=True)
def forget():
    _pools.cache_clear()


def pool_after_policy(dag_id, **arguments):
    task = BaseOperator(task_id="bake", dag=DAG(dag_id), **arguments)
    task_policy(task)
    return task.pool


def test_only_a_bound_dag_and_a_task_without_a_pool_are_changed(monkeypatch):
    variables = {"pollen_pools": "other=a=b\r\n\nbound=ovens"}
    monkeypatch.setattr(Variable, "get", lambda key, default: variables.get(key, default))
    assert pool_after_policy("bound") == "ovens"
    assert pool_after_policy("other") == "a=b"
    assert pool_after_policy("bound", pool="its_own") == "its_own"
    assert pool_after_policy("unbound") == "default_pool"


def test_a_failed_look_up_does_not_fail_the_import(monkeypatch):
    def fail(key, default):
        raise ConnectionError

    monkeypatch.setattr(Variable, "get", fail)
    assert pool_after_policy("unlucky") == "default_pool"
