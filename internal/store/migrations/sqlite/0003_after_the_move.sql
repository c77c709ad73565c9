-- +goose Up

-- splitRuns has emptied it.
DROP TABLE unsplit_runs;

-- Queries name seq + 0 to get this index, and not the one of all an owner's failures.
CREATE INDEX failures_by_cause ON failures (owner, cause, (seq + 0), time);
