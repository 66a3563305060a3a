-- Columns of type bytea hold protocol buffers unless they say otherwise. The
-- plain columns beside them are copies, for filtering and ordering.

-- +goose Up
CREATE EXTENSION IF NOT EXISTS btree_gist;

CREATE TABLE projects (
    id              text PRIMARY KEY,
    -- The start of the last sweep that saw every zone.
    sweep_time      timestamptz,
    sweep_error     text NOT NULL DEFAULT '',
    sweep_due_time  timestamptz NOT NULL DEFAULT now(),
    -- Paces writes to GKE over all replicas: the next may start at this time.
    write_due_time  timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE TABLE clusters (
    uid                 uuid PRIMARY KEY,
    name                text COLLATE "C" NOT NULL UNIQUE,
    project             text COLLATE "C" NOT NULL REFERENCES projects,
    location            text COLLATE "C" NOT NULL,
    state               text COLLATE "C" NOT NULL,
    max_nodes           bigint NOT NULL,

    -- What was asked for. Only requests write these.
    resource            bytea NOT NULL,
    team                text COLLATE "C" NOT NULL,
    class               text COLLATE "C" NOT NULL,
    labels              jsonb NOT NULL,
    annotations         jsonb NOT NULL,
    deletion_protection boolean NOT NULL,
    drift_policy        text NOT NULL,
    create_time         timestamptz NOT NULL,
    update_time         timestamptz NOT NULL,
    expire_time         timestamptz,
    class_spec          bytea, -- as it was when the cluster took it

    -- What is there. Only the cluster's job writes these.
    status              bytea NOT NULL DEFAULT '',
    observed            bytea, -- the bulk of the status, which lists do without
    applied             bytea,
    owned               bytea,
    observation         bytea, -- JSON
    predecessor         bytea, -- JSON
    memory              jsonb NOT NULL DEFAULT '{}',
    fingerprint         text NOT NULL DEFAULT '',
    mode                text NOT NULL DEFAULT '',
    dataplane           text NOT NULL DEFAULT '',
    release_channel     text NOT NULL DEFAULT '',
    version             text NOT NULL DEFAULT '',
    drifted             boolean NOT NULL DEFAULT false,

    -- wake counts the reasons to look at the cluster; observed_wake is the last
    -- that a read of GKE has answered. epoch counts the job's passes, and fences
    -- off one that was overtaken.
    wake                bigint NOT NULL DEFAULT 0,
    observed_wake       bigint NOT NULL DEFAULT 0,
    epoch               bigint NOT NULL DEFAULT 0,
    -- When to wake the cluster even if nothing else does.
    due_time            timestamptz
) WITH (fillfactor = 70, toast_tuple_target = 4096);

-- What lists read stays in the row as it is; what they do not is moved out first.
ALTER TABLE clusters
    ALTER resource SET STORAGE MAIN,
    ALTER status SET STORAGE MAIN,
    ALTER observed SET STORAGE EXTERNAL,
    ALTER observation SET STORAGE EXTERNAL;

CREATE INDEX clusters_by_project ON clusters (project, name);
CREATE INDEX clusters_by_team ON clusters (team, name);
CREATE INDEX clusters_by_create_time ON clusters (create_time, name);
CREATE INDEX clusters_by_update_time ON clusters (update_time, name);
CREATE INDEX clusters_due ON clusters (due_time) WHERE due_time IS NOT NULL;

-- Operations outlive their cluster, so that its deletion can be looked up.
CREATE TABLE operations (
    id               uuid PRIMARY KEY,
    position         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    cluster_uid      uuid NOT NULL,
    cluster_name     text COLLATE "C" NOT NULL,
    team             text NOT NULL,
    verb             text NOT NULL,
    actor            text NOT NULL,
    create_time      timestamptz NOT NULL,
    end_time         timestamptz,
    cancel_requested boolean NOT NULL DEFAULT false,
    metadata         bytea NOT NULL,
    want             bytea,
    work             jsonb NOT NULL,
    error            bytea,
    response         bytea
);

CREATE INDEX operations_open ON operations (cluster_uid, position) WHERE end_time IS NULL;
CREATE INDEX operations_by_cluster ON operations (cluster_name, position);
CREATE INDEX operations_corrections ON operations (create_time) WHERE verb = 'CORRECT';

CREATE TABLE requests (
    cluster_name text NOT NULL,
    actor        text NOT NULL,
    request_id   text NOT NULL,
    digest       bytea NOT NULL, -- SHA-256 of the request
    operation_id uuid REFERENCES operations,
    -- Set when the cluster's record is dropped.
    orphan_time  timestamptz,
    PRIMARY KEY (cluster_name, actor, request_id)
);

CREATE INDEX requests_by_operation ON requests (operation_id);

CREATE TABLE revisions (
    cluster_uid  uuid NOT NULL REFERENCES clusters ON DELETE CASCADE,
    revision     integer NOT NULL,
    resource     bytea NOT NULL,
    actor        text NOT NULL,
    operation_id uuid NOT NULL,
    create_time  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (cluster_uid, revision)
);

CREATE TABLE events (
    cluster_uid  uuid NOT NULL REFERENCES clusters ON DELETE CASCADE,
    position     bigint GENERATED ALWAYS AS IDENTITY,
    type         text NOT NULL,
    message      text NOT NULL,
    actor        text NOT NULL,
    operation_id uuid,
    create_time  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (cluster_uid, position)
);

-- A claim is held by name, not by record: an abandoned cluster still has its
-- addresses. A cluster may overlap itself, as it does while being replaced.
CREATE TABLE address_claims (
    cluster_name text NOT NULL,
    project      text NOT NULL REFERENCES projects,
    network      text NOT NULL,
    block        cidr NOT NULL,
    abandoned    boolean NOT NULL DEFAULT false,
    PRIMARY KEY (cluster_name, network, block),
    EXCLUDE USING gist (network WITH =, block inet_ops WITH &&, cluster_name WITH <>)
);

CREATE INDEX address_claims_by_project ON address_claims (project);

-- Each poll of a GKE operation updates a job twice, and never in place.
-- +goose StatementBegin
DO $$ BEGIN
    ALTER TABLE river_job SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
END $$;
-- +goose StatementEnd
