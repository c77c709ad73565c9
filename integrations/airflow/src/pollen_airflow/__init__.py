"""Connects Airflow to Pollen. Airflow finds `plugin` and `policy` through their entry points."""
