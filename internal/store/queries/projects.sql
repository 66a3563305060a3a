-- name: EnsureProject :exec
INSERT INTO projects (id) VALUES ($1) ON CONFLICT DO NOTHING;

-- Each project has its own moment in the interval, by the hash of its id, so that sweeps are spread over it.
-- Shortening the interval takes effect at once, hence the second condition.
-- name: TakeDueProjects :many
WITH taken AS (
    UPDATE projects SET sweep_due_time = now() + $1::interval * (
        1.5 - mod((extract(epoch FROM now()) / extract(epoch FROM $1::interval) + 1.5 + (hashtext(id) & 2147483647) / 1e6)::numeric, 1)::float8
    )
    WHERE id IN (
        SELECT p.id FROM projects p WHERE p.sweep_due_time <= now() OR p.sweep_due_time > clock_timestamp() + 2 * $1::interval
        FOR NO KEY UPDATE SKIP LOCKED
    )
    RETURNING id
)
SELECT t.id FROM taken t
WHERE EXISTS (SELECT FROM clusters c WHERE c.project = t.id) OR EXISTS (SELECT FROM address_claims a WHERE a.project = t.id);

-- name: KeepSweepsDue :exec
UPDATE projects SET sweep_due_time = now() WHERE id = ANY (@ids::text[]);

-- name: NoteCompleteSweep :exec
UPDATE projects SET sweep_time = @start::timestamptz, sweep_error = '', partial_sweep_time = NULL, unlisted_zones = '{}' WHERE id = $1;

-- name: NotePartialSweep :exec
UPDATE projects SET partial_sweep_time = @start::timestamptz, sweep_error = '', unlisted_zones = $2 WHERE id = $1;

-- name: NoteFailedSweep :exec
UPDATE projects SET sweep_error = $2 WHERE id = $1;

-- A leaky bucket: each slot moves the due time on, and idleness earns a burst.
-- name: ReserveWriteSlot :one
UPDATE projects SET write_due_time = greatest(write_due_time, now() - @burst::interval) + @spacing::interval
WHERE id = $1
RETURNING (write_due_time - now())::interval AS until_next;

-- A project is not swept while it has no clusters, so its age counts from its oldest at most.
-- name: DriftAndSweepAge :one
SELECT coalesce(sum(c.drifted), 0)::bigint AS drifted, greatest(now() - min(greatest(p.sweep_time, c.since)), '0')::interval AS sweep_age
FROM projects p
JOIN (SELECT project, min(create_time) AS since, count(*) FILTER (WHERE drifted) AS drifted FROM clusters GROUP BY project) c ON c.project = p.id;
