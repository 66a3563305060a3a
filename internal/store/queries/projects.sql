-- name: EnsureProject :exec
INSERT INTO projects (id) VALUES ($1) ON CONFLICT DO NOTHING;

-- Shortening the interval takes effect at once, hence the second condition.
-- name: TakeDueProjects :many
UPDATE projects SET sweep_due_time = now() + @every::interval
WHERE id IN (
    SELECT p.id FROM projects p
    WHERE (p.sweep_due_time <= now() OR p.sweep_due_time > clock_timestamp() + 2 * @every::interval)
      AND (EXISTS (SELECT FROM clusters c WHERE c.project = p.id) OR EXISTS (SELECT FROM address_claims a WHERE a.project = p.id))
    FOR NO KEY UPDATE SKIP LOCKED
)
RETURNING id;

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
