-- +goose Up
ALTER TABLE clusters
    -- The format of the record and its open operations: the number of the last
    -- migration that changed it. A server raises it to its own when it first
    -- writes the record, and leaves alone a record of a higher one.
    ADD format  smallint NOT NULL DEFAULT 2,
    -- Counts the job's passes, and fences off one that was overtaken.
    ADD pass    bigint NOT NULL DEFAULT 0,
    -- Counts the saves, so that a decision made without a lock can be checked under one.
    ADD saves   bigint NOT NULL DEFAULT 0,
    -- A worker of format 2 knows none of this, but begins each pass by adding one
    -- to epoch. Holding epoch at -1 makes that fail, and voids a pass under way.
    ADD CONSTRAINT only_a_newer_worker_may_run_this_cluster CHECK (format = 2 OR epoch = -1);

ALTER TABLE projects
    -- The start of the last sweep since sweep_time that could not list these zones.
    ADD partial_sweep_time timestamptz,
    ADD unlisted_zones     text[] NOT NULL DEFAULT '{}';
