-- +goose Up

-- When each token was last used. The tokens themselves are definitions.
CREATE TABLE token_uses (
    owner   TEXT NOT NULL,
    name    TEXT NOT NULL,
    digest  BLOB NOT NULL, -- tells the token from an earlier one of its name
    used_at INTEGER NOT NULL,
    PRIMARY KEY (owner, name)
) STRICT;

-- The people who have signed in through the organization's provider.
CREATE TABLE sign_ins (
    digest     BLOB PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    person     BLOB NOT NULL
) STRICT;
CREATE INDEX sign_ins_by_end ON sign_ins (expires_at);
