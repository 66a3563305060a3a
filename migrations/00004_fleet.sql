-- +goose Up
-- "1.34.2-gke.1200000" is {1,34,2,1200000}, and what is no version is empty.
CREATE FUNCTION version_key(version text) RETURNS integer[] LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT string_to_array(replace(coalesce(substring(version FROM '^\d{1,9}(?:\.\d{1,9}){1,2}(?:-gke\.\d{1,9})?'), ''), '-gke', ''), '.')::integer[]
$$;

-- More copies, for filters and counts. The workers fill them in for the rows that
-- an earlier release wrote, which they know by their empty policy_digest.
ALTER TABLE clusters
    ADD class_digest     text NOT NULL DEFAULT '',
    ADD pause_end_time   timestamptz,
    ADD node_version     text NOT NULL DEFAULT '',
    ADD version_key      integer[] NOT NULL GENERATED ALWAYS AS (version_key(version)) STORED,
    ADD node_version_key integer[] NOT NULL GENERATED ALWAYS AS (version_key(node_version)) STORED,
    -- The conditions that are not true, as TYPE=STATUS.
    ADD conditions       text[] NOT NULL DEFAULT '{Applied=UNKNOWN,InSync=UNKNOWN,NetworkPolicyEnforced=UNKNOWN,NodesUpToDate=UNKNOWN,Ready=UNKNOWN}',

    -- The policies that the cluster was judged by; NULL while GKE shows no cluster to judge.
    ADD policy_digest    text COLLATE "C" DEFAULT '',
    -- The names of those that it violates, each with why its rule could not be evaluated, or "".
    ADD violations       jsonb NOT NULL DEFAULT '{}',
    -- When it last went from complying to not, or back.
    ADD compliance_time  timestamptz;

CREATE INDEX clusters_by_version ON clusters (version_key, name);
CREATE INDEX clusters_by_node_version ON clusters (node_version_key, name);
CREATE INDEX clusters_by_condition ON clusters USING gin (conditions) WITH (fastupdate = off);
CREATE INDEX clusters_by_violation ON clusters USING gin (violations) WITH (fastupdate = off);
CREATE INDEX clusters_by_policy_digest ON clusters (policy_digest);
CREATE INDEX clusters_paused ON clusters (pause_end_time) WHERE pause_end_time IS NOT NULL;

-- Whose a cluster's events are. A row outlives its cluster, for as long as they do.
CREATE TABLE event_owners (
    cluster_uid  uuid PRIMARY KEY,
    cluster_name text COLLATE "C" NOT NULL,
    project      text COLLATE "C" NOT NULL,
    team         text COLLATE "C" NOT NULL
);

CREATE INDEX event_owners_by_name ON event_owners (cluster_name);

-- A trigger, so that it holds too while servers of an earlier release create and move clusters.
-- +goose StatementBegin
CREATE FUNCTION note_event_owner() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO event_owners VALUES (NEW.uid, NEW.name, NEW.project, NEW.team)
    ON CONFLICT (cluster_uid) DO UPDATE SET team = NEW.team;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER created AFTER INSERT ON clusters FOR EACH ROW EXECUTE FUNCTION note_event_owner();
CREATE TRIGGER moved AFTER UPDATE OF team ON clusters FOR EACH ROW WHEN (OLD.team <> NEW.team) EXECUTE FUNCTION note_event_owner();
INSERT INTO event_owners SELECT uid, name, project, team FROM clusters;

ALTER TABLE events
    DROP CONSTRAINT events_cluster_uid_fkey,
    ADD id       uuid NOT NULL DEFAULT gen_random_uuid(),
    ADD fields   text[] NOT NULL DEFAULT '{}',
    -- Its place in the feed, which it is given only after it has been committed.
    ADD sequence bigint;

UPDATE events SET sequence = position;
CREATE UNIQUE INDEX events_by_sequence ON events (sequence) WHERE sequence IS NOT NULL;
CREATE INDEX events_unpublished ON events (position) WHERE sequence IS NULL;
CREATE INDEX events_by_create_time ON events (create_time);

-- It has one row.
CREATE TABLE feed (
    -- Tells this database's cursors from another's.
    id     uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    -- The highest sequence that was given out, and the highest that was purged.
    head   bigint NOT NULL,
    purged bigint NOT NULL DEFAULT 0
);

INSERT INTO feed (head) SELECT coalesce(max(sequence), 0) FROM events;

CREATE TABLE webhooks (
    name     text PRIMARY KEY,
    -- The sequence up to which the feed has been dealt with.
    sequence bigint NOT NULL,
    -- No worker takes it before this time: one has it, or it waits to try again.
    due_time timestamptz NOT NULL DEFAULT now(),
    -- Counts the times that it was taken, and fences off a worker that was overtaken.
    turn     bigint NOT NULL DEFAULT 0,
    -- The attempts that have failed in a row, and the events that were ever given up.
    failures integer NOT NULL DEFAULT 0,
    given_up bigint NOT NULL DEFAULT 0
);
