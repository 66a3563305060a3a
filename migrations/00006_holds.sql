-- +goose Up
-- A held operation is a row of operations whose cluster_uid is the nil UUID. That keeps it
-- out of every cluster's queue, also for a worker of an earlier release, which knows no holds.
CREATE TABLE holds (
    operation_id uuid PRIMARY KEY REFERENCES operations,
    -- The record that it is bound to, or that it will make.
    cluster_uid  uuid NOT NULL,
    cluster_name text COLLATE "C" NOT NULL,
    actor        text NOT NULL,
    change       bytea NOT NULL,
    -- The requester and the approvers, with their groups.
    people       jsonb NOT NULL,
    -- Whether the cluster has changed its team since.
    moved        boolean NOT NULL DEFAULT false,
    -- When a worker is to look at it, and until when one that does has it to itself.
    due_time     timestamptz NOT NULL,
    lease_time   timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE INDEX holds_due ON holds (due_time);
CREATE INDEX holds_by_name ON holds (cluster_name);
CREATE INDEX holds_by_actor ON holds (actor);

-- A copy of the approvals in an operation's metadata, by which approvers find it.
CREATE TABLE approvals (
    operation_id uuid NOT NULL REFERENCES operations ON DELETE CASCADE,
    rule         text NOT NULL,
    approvers    text[] NOT NULL,
    given        boolean NOT NULL,
    PRIMARY KEY (operation_id, rule)
);

-- An operation joins its cluster's queue when it is released, and keeps its position in lists.
ALTER TABLE operations
    ADD release_time     timestamptz,
    ADD release_position bigint;
