-- +goose Up
-- For the purges, which otherwise read all of history each hour.
CREATE INDEX operations_by_end_time ON operations (end_time) WHERE end_time IS NOT NULL;
CREATE INDEX requests_orphaned ON requests (orphan_time) WHERE orphan_time IS NOT NULL;
CREATE INDEX revisions_beyond_those_kept ON revisions (cluster_uid, revision) WHERE revision > 100;

-- These are half of all that is stored, and compress to half. Rows take it up as they are next written.
ALTER TABLE clusters ALTER observed SET STORAGE EXTENDED, ALTER observation SET STORAGE EXTENDED;

-- lz4 is several times quicker than the default. Not every PostgreSQL has it.
-- +goose StatementBegin
DO $$ BEGIN
    EXECUTE 'ALTER TABLE clusters ALTER observed SET COMPRESSION lz4, ALTER observation SET COMPRESSION lz4';
    EXECUTE 'ALTER TABLE operations ALTER response SET COMPRESSION lz4, ALTER metadata SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
    NULL;
END $$;
-- +goose StatementEnd
