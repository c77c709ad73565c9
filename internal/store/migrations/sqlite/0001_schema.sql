-- Times are microseconds since the Unix epoch. Users' data is stored as bytes.

-- +goose Up
CREATE TABLE catalog (revision INTEGER NOT NULL);
INSERT INTO catalog VALUES (0);

-- Every version of every definition. A deletion is a version too.
CREATE TABLE definitions (
    revision      INTEGER PRIMARY KEY,
    kind          TEXT NOT NULL,
    owner         TEXT NOT NULL,
    name          TEXT NOT NULL,
    version       INTEGER NOT NULL,
    source        BLOB,
    files         BLOB,
    origin        TEXT NOT NULL,
    deleted       BOOLEAN NOT NULL,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    superseded_at INTEGER
);
CREATE INDEX definitions_by_name ON definitions (kind, owner, name, revision);
CREATE INDEX definitions_superseded ON definitions (superseded_at) WHERE superseded_at IS NOT NULL;

CREATE TABLE log_heads (
    topic TEXT PRIMARY KEY,
    head  INTEGER NOT NULL -- the offset that the next record gets
) WITHOUT ROWID;

-- Apart from the head, since a decision locks this row first and an append that one last.
CREATE TABLE log_cursors (
    topic    TEXT PRIMARY KEY,
    consumed INTEGER NOT NULL -- records before this offset are decided
) WITHOUT ROWID;

CREATE VIEW log_positions AS SELECT topic, head, COALESCE(consumed, 0) AS consumed FROM log_heads LEFT JOIN log_cursors USING (topic);

CREATE TABLE log_segments (
    topic        TEXT NOT NULL,
    first_offset INTEGER NOT NULL,
    end_offset   INTEGER NOT NULL,
    time         INTEGER NOT NULL,
    size         INTEGER NOT NULL, -- of the records, uncompressed
    records      BLOB NOT NULL     -- a Snappy block
);
CREATE UNIQUE INDEX log_segments_by_offset ON log_segments (topic, end_offset, time);

CREATE TABLE seen (key BLOB PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX seen_by_expiry ON seen (expires_at);

CREATE TABLE chains (root TEXT PRIMARY KEY, actions INTEGER NOT NULL, updated_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX chains_by_age ON chains (updated_at);

CREATE TABLE windows (
    owner     TEXT NOT NULL,
    rule      TEXT NOT NULL,
    key       BLOB NOT NULL,
    topic     TEXT NOT NULL,
    closes_at INTEGER NOT NULL,
    closed    BOOLEAN NOT NULL,
    held      BLOB, -- the event to act on when it closes
    PRIMARY KEY (owner, rule, key)
);
CREATE INDEX windows_holding ON windows (closes_at, topic) WHERE held IS NOT NULL;
CREATE INDEX windows_empty ON windows (closes_at, topic) WHERE held IS NULL;

CREATE TABLE audit (
    seq          INTEGER PRIMARY KEY AUTOINCREMENT,
    owner        TEXT NOT NULL,
    time         INTEGER NOT NULL,
    kind         TEXT NOT NULL,
    outcome      TEXT NOT NULL,
    rule         TEXT NOT NULL,
    message_hash INTEGER NOT NULL,
    message_id   BLOB,
    detail       BLOB NOT NULL
);
CREATE INDEX audit_by_owner ON audit (owner, seq);
CREATE INDEX audit_by_rule ON audit (owner, rule, seq);
CREATE INDEX audit_by_message ON audit (message_hash, seq);
CREATE INDEX audit_by_outcome ON audit (owner, outcome, seq) WHERE outcome <> 'triggered';
CREATE INDEX audit_by_kind ON audit (owner, kind, seq) WHERE kind <> 'match';

CREATE TABLE runs (
    seq           INTEGER PRIMARY KEY AUTOINCREMENT,
    owner         TEXT NOT NULL,
    id            TEXT NOT NULL,
    workflow      TEXT NOT NULL,
    revision      INTEGER NOT NULL,
    pool          TEXT NOT NULL,
    rule          TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    status        TEXT NOT NULL,
    holder        TEXT NOT NULL DEFAULT '', -- the instance that executes it while it is running
    epoch         INTEGER NOT NULL DEFAULT 0,
    retry_count   INTEGER NOT NULL DEFAULT 0,
    interruptions INTEGER NOT NULL DEFAULT 0,
    sequence      INTEGER NOT NULL DEFAULT 0,
    canceling     BOOLEAN NOT NULL DEFAULT FALSE,
    poked         BOOLEAN NOT NULL DEFAULT FALSE,
    queued_at     INTEGER NOT NULL,
    started_at    INTEGER,
    finished_at   INTEGER,
    wake_at       INTEGER,
    deadline      INTEGER,
    request       BLOB NOT NULL,
    params        BLOB NOT NULL,
    record        BLOB,
    event         BLOB
);
CREATE UNIQUE INDEX runs_by_id ON runs (owner, id);
CREATE INDEX runs_by_owner ON runs (owner, seq);
CREATE INDEX runs_by_workflow ON runs (owner, workflow, seq);
CREATE INDEX runs_by_rule ON runs (owner, rule, seq) WHERE rule <> '';
CREATE INDEX runs_by_status ON runs (owner, status, seq) WHERE status <> 'succeeded';
CREATE INDEX runs_queued ON runs (pool, seq) WHERE status = 'queued';
CREATE INDEX runs_running ON runs (pool) WHERE status = 'running';
CREATE INDEX runs_canceling ON runs (seq) WHERE canceling;
CREATE INDEX runs_asleep ON runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_finished ON runs (finished_at) WHERE finished_at IS NOT NULL;

-- What a run must not compute again.
CREATE TABLE steps (run INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (run, key));

CREATE TABLE waits (
    run      INTEGER NOT NULL,
    step     BLOB NOT NULL,
    key      BLOB NOT NULL,
    deadline INTEGER,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;
CREATE INDEX waits_by_key ON waits (key);

-- Events that some wait node may ask for, now or later.
CREATE TABLE arrivals (
    key        BLOB NOT NULL,
    message    BLOB NOT NULL,
    time       INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    event      BLOB NOT NULL,
    PRIMARY KEY (key, message)
);
CREATE INDEX arrivals_by_time ON arrivals (key, time, position);
CREATE INDEX arrivals_by_expiry ON arrivals (expires_at);

CREATE TABLE failures (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    owner  TEXT NOT NULL,
    time   INTEGER NOT NULL,
    run    INTEGER,
    detail BLOB NOT NULL,
    data   BLOB
);
CREATE INDEX failures_by_owner ON failures (owner, seq);
CREATE INDEX failures_by_run ON failures (run) WHERE run IS NOT NULL;

CREATE TABLE schedules (
    owner    TEXT NOT NULL,
    workflow TEXT NOT NULL,
    spec     TEXT NOT NULL,
    next_at  INTEGER NOT NULL,
    PRIMARY KEY (owner, workflow)
);
CREATE INDEX schedules_by_time ON schedules (next_at);

-- What the overview charts: one row for each interval in which a series was not zero.
CREATE TABLE activity (
    period  TEXT NOT NULL,
    owner   TEXT NOT NULL,
    start   INTEGER NOT NULL,
    measure TEXT NOT NULL,
    topic   TEXT NOT NULL,
    amount  INTEGER NOT NULL,
    PRIMARY KEY (period, owner, start, measure, topic)
) WITHOUT ROWID;

-- The Airflow DAG run that a run stands for.
CREATE TABLE dag_runs (
    run          INTEGER PRIMARY KEY,
    dag          TEXT NOT NULL,
    dag_run_id   TEXT NOT NULL,
    check_at     INTEGER, -- set while the run holds its slot
    claim        INTEGER NOT NULL DEFAULT 0,
    leased_until INTEGER NOT NULL DEFAULT 0,
    progress     BLOB
);
CREATE INDEX dag_runs_by_id ON dag_runs (dag, dag_run_id);
CREATE INDEX dag_runs_due ON dag_runs (check_at) WHERE check_at IS NOT NULL;

-- How far the search for DAG runs that have ended has come.
CREATE TABLE dag_sweep (due_at INTEGER NOT NULL, reached INTEGER);
INSERT INTO dag_sweep VALUES (0, NULL);

-- Thresholds that are crossed now, so that each crossing is announced once.
CREATE TABLE alarms (name TEXT PRIMARY KEY);
