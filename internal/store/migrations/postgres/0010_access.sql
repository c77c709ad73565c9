-- +goose Up

-- When each token was last used. The tokens themselves are definitions.
CREATE TABLE token_uses (
    owner   TEXT COLLATE "C" NOT NULL,
    name    TEXT COLLATE "C" NOT NULL,
    digest  BYTEA NOT NULL, -- tells the token from an earlier one of its name
    used_at BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);

-- The people who have signed in through the organization's provider.
CREATE TABLE sign_ins (
    digest     BYTEA PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    person     BYTEA NOT NULL
);
CREATE INDEX sign_ins_by_end ON sign_ins (expires_at);
