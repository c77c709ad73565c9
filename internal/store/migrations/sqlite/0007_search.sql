-- +goose Up

-- Lists go by seq, so runs are found by their end within each block of 4096 numbers. The oldest are pruned in the same way.
DROP INDEX ended_by_time;
CREATE INDEX ended_by_block ON ended_runs ((seq / 4096), finished_at);

-- Queries name seq + 0 to get this one. PostgreSQL would otherwise go through a workflow's runs, looking for the rule's.
DROP INDEX runs_by_rule;
CREATE INDEX runs_by_rule ON runs (owner, rule, workflow, (seq + 0)) WHERE rule <> '';

-- These are set only for a run that has not succeeded, so they cost the usual run nothing.
ALTER TABLE ended_runs ADD COLUMN failed_workflow TEXT;
ALTER TABLE ended_runs ADD COLUMN failed_rule TEXT;
UPDATE ended_runs SET (failed_workflow, failed_rule) = (SELECT workflow, rule FROM runs WHERE seq = ended_runs.seq) WHERE status <> 'succeeded';
CREATE INDEX ended_by_workflow ON ended_runs (owner, status, failed_workflow, seq) WHERE failed_workflow IS NOT NULL;
CREATE INDEX ended_by_rule ON ended_runs (owner, status, failed_rule, seq) WHERE failed_rule IS NOT NULL;

-- The condition keeps this index to queries that name an owner. While its statistics say that the queue
-- is empty, PostgreSQL would otherwise go through all of it to find each run of a list by its seq.
DROP INDEX live_by_status;
CREATE INDEX live_by_status ON live_runs (owner, status, seq) WHERE owner IS NOT NULL;
