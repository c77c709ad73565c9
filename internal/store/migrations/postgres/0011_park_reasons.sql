-- +goose Up

-- What a parked step waits for, in a form that can be shown. Its step and its key are only hashes.
ALTER TABLE parks ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE parks ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE parks ADD COLUMN subject BYTEA;
