-- This is what River sends when it inserts a job.
-- name: NotifyQueue :exec
SELECT pg_notify(current_schema() || '.river_insert', json_build_object('queue', @queue::text)::text);

-- name: MakePollingClustersDue :exec
UPDATE clusters SET due_time = now()
WHERE uid IN (
    SELECT c.uid FROM clusters c JOIN operations o ON o.cluster_uid = c.uid
    WHERE o.end_time IS NULL AND o.work ->> 'phase' = 'Polling' FOR NO KEY UPDATE OF c SKIP LOCKED
);
