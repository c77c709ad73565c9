"""Registers the listener, if Airflow's configuration says where Pollen is."""

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from pollen_airflow.listener import Listener
from pollen_airflow.sender import Sender


def configured_listeners() -> list[object]:
    url = conf.get("pollen", "url", fallback="").strip()
    if not url:
        return []  # merely having a listener rules out some DAGs
    return [Listener(Sender(url, conf.get("pollen", "token", fallback="").strip()))]


class PollenPlugin(AirflowPlugin):
    name = "pollen"
    listeners = configured_listeners()
