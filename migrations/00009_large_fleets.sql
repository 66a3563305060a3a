-- +goose Up
-- For the purges, which otherwise read all of history each hour.
CREATE INDEX operations_by_end_time ON operations (end_time) WHERE end_time IS NOT NULL;
CREATE INDEX requests_orphaned ON requests (orphan_time) WHERE orphan_time IS NOT NULL;
CREATE INDEX revisions_beyond_those_kept ON revisions (cluster_uid, revision) WHERE revision > 100;
