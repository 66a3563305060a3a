-- +goose Up
-- A browser that has signed in to the console. The id and the key to the tokens are both
-- derived from the browser's cookie, which is not stored, so a copy of this table signs nobody in.
CREATE TABLE sessions (
    id          bytea PRIMARY KEY,
    tokens      bytea NOT NULL,
    expire_time timestamptz NOT NULL,
    -- Until when the request that is refreshing the tokens has them to itself.
    lease_time  timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE INDEX sessions_by_expiry ON sessions (expire_time);
