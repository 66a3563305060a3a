-- +goose Up

-- An operation that is past its retention stays for as long as its request id does, which can be
-- years. The purge marks it, and so need not look at it again each hour.
ALTER TABLE operations ADD kept_for_request boolean NOT NULL DEFAULT false;
DROP INDEX operations_by_end_time;
CREATE INDEX operations_to_purge ON operations (end_time) WHERE end_time IS NOT NULL AND NOT kept_for_request;
