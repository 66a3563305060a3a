-- Each event's fields come as a JSON array, since an array of arrays must be square.
-- name: InsertEvents :exec
INSERT INTO events (cluster_uid, type, message, actor, operation_id, rollout, fields)
SELECT $1, e.type, e.message, e.actor, nullif(e.operation_id, '')::uuid, e.rollout, ARRAY(SELECT jsonb_array_elements_text(e.fields::jsonb))
FROM (
    SELECT unnest(@types::text[]) AS type, unnest(@messages::text[]) AS message, unnest(@actors::text[]) AS actor,
        unnest(@operation_ids::text[]) AS operation_id, unnest(@rollouts::text[]) AS rollout, unnest(@fields::text[]) AS fields
) e;

-- min always uses the index, however wrong the statistics are.
-- name: Feed :one
SELECT id, head, purged, (SELECT min(position) IS NOT NULL FROM events WHERE sequence IS NULL)::boolean AS unpublished FROM feed;

-- name: LockFeed :exec
SELECT FROM feed FOR NO KEY UPDATE;

-- Sequences never fall behind the clock's microseconds, so that a database that has lost
-- its last commits, as in a restore, gives out none that a reader has already passed.
-- name: PublishEvents :execrows
WITH batch AS (
    SELECT cluster_uid, position, row_number() OVER (ORDER BY position) AS n
    FROM events WHERE sequence IS NULL ORDER BY position LIMIT @most::bigint
), moved AS (
    UPDATE feed SET head = greatest(head, (extract(epoch FROM now()) * 1000000)::bigint) + (SELECT count(*) FROM batch)
    WHERE EXISTS (SELECT FROM batch)
    RETURNING head - (SELECT count(*) FROM batch) AS start
)
UPDATE events e SET sequence = moved.start + batch.n
FROM batch, moved WHERE e.cluster_uid = batch.cluster_uid AND e.position = batch.position;

-- It returns the cluster_uid of each.
-- name: PurgeEvents :many
WITH gone AS (
    DELETE FROM events WHERE (cluster_uid, position) IN (
        SELECT e.cluster_uid, e.position FROM events e
        WHERE e.create_time < now() - @age::interval AND e.sequence IS NOT NULL ORDER BY e.create_time LIMIT 5000
    )
    RETURNING cluster_uid, sequence
), noted AS (
    UPDATE feed SET purged = greatest(purged, (SELECT max(sequence) FROM gone)) WHERE EXISTS (SELECT FROM gone)
)
SELECT DISTINCT cluster_uid FROM gone;

-- name: PurgeEventOwners :exec
DELETE FROM event_owners o WHERE o.cluster_uid = ANY (@uids::uuid[])
    AND NOT EXISTS (SELECT FROM clusters c WHERE c.uid = o.cluster_uid) AND NOT EXISTS (SELECT FROM events e WHERE e.cluster_uid = o.cluster_uid)
    AND NOT EXISTS (SELECT FROM rollout_targets t WHERE t.cluster_uid = o.cluster_uid) AND NOT EXISTS (SELECT FROM rollouts r WHERE r.uid = o.cluster_uid);
