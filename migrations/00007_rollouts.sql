-- +goose Up
CREATE TABLE rollouts (
    uid         uuid PRIMARY KEY,
    position    bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    name        text COLLATE "C" NOT NULL UNIQUE,

    -- What is fixed at its creation.
    terms       bytea NOT NULL,
    preview     bytea NOT NULL,
    creator     jsonb NOT NULL,
    create_time timestamptz NOT NULL,
    -- Who finds it: each PROJECT/TEAM that had one of its clusters then, and the rules whose approval it needs.
    scopes      text[] NOT NULL,
    rules       text[] NOT NULL,

    progress    jsonb NOT NULL,
    state       text NOT NULL,
    end_time    timestamptz,
    -- When a worker is to look at it, and until when one that does has it to itself.
    due_time    timestamptz,
    lease_time  timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 70);

CREATE INDEX rollouts_due ON rollouts (due_time) WHERE due_time IS NOT NULL;

-- A target changes only under the lock on its rollout's row. It outlives its cluster, and takes its team from event_owners.
CREATE TABLE rollout_targets (
    rollout_uid  uuid NOT NULL REFERENCES rollouts ON DELETE CASCADE,
    cluster_uid  uuid NOT NULL,
    cluster_name text COLLATE "C" NOT NULL,
    position     integer NOT NULL,
    wave         integer NOT NULL,
    plan         bytea,
    rules        text[] NOT NULL,
    reverts      bytea,

    state        text NOT NULL,
    operation_id uuid,
    message      text NOT NULL,
    due_time     timestamptz NOT NULL,
    memory       jsonb NOT NULL,
    undo         bytea,
    PRIMARY KEY (cluster_uid, rollout_uid)
);

CREATE UNIQUE INDEX rollout_targets_in_order ON rollout_targets (rollout_uid, position);
CREATE INDEX rollout_targets_pending ON rollout_targets (rollout_uid, wave, due_time, position) WHERE state = 'PENDING';
CREATE INDEX rollout_targets_by_state ON rollout_targets (rollout_uid, state, due_time);
-- Only one rollout at a time changes a cluster.
CREATE UNIQUE INDEX rollout_targets_busy ON rollout_targets (cluster_uid) WHERE state IN ('RUNNING', 'SOAKING');

CREATE TABLE rollout_requests (
    rollout_uid uuid NOT NULL REFERENCES rollouts ON DELETE CASCADE,
    actor       text NOT NULL,
    request_id  text NOT NULL,
    digest      bytea NOT NULL, -- SHA-256 of the request
    PRIMARY KEY (rollout_uid, actor, request_id)
);

-- An event about a whole rollout has the rollout's uid for its cluster_uid, and an owner without a cluster_name.
ALTER TABLE events ADD rollout text NOT NULL DEFAULT '';
ALTER TABLE operations ADD rollout text NOT NULL DEFAULT '';
