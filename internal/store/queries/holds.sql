-- name: OperationWithHold :one
SELECT sqlc.embed(o), h.cluster_uid AS bound_uid, h.change, coalesce(h.people::text, '')::text AS people,
    coalesce(h.moved, false)::boolean AS moved
FROM operations o LEFT JOIN holds h ON h.operation_id = o.id WHERE o.id = $1;

-- name: SaveHold :exec
INSERT INTO holds (operation_id, cluster_uid, cluster_name, actor, change, people, due_time)
VALUES ($1, $2, $3, $4, $5, $6, now() + @due_in::interval)
ON CONFLICT (operation_id) DO UPDATE SET people = excluded.people, due_time = excluded.due_time, lease_time = DEFAULT;

-- name: SaveApproval :exec
INSERT INTO approvals (operation_id, rule, approvers, given) VALUES ($1, $2, $3, $4)
ON CONFLICT (operation_id, rule) DO UPDATE SET approvers = excluded.approvers, given = excluded.given;

-- name: EndHold :exec
WITH gone AS (DELETE FROM holds WHERE operation_id = @id)
UPDATE operations SET
    cluster_uid = @cluster_uid, team = @team, cancel_requested = @cancel_requested,
    release_time = @release_time, release_position = nextval(pg_get_serial_sequence('operations', 'position'))
WHERE id = @id;

-- name: EnsureEventOwner :exec
INSERT INTO event_owners (cluster_uid, cluster_name, project, team) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;

-- name: CountHolds :one
SELECT (SELECT count(*) FROM holds h WHERE h.cluster_name = $1)::integer AS of_cluster,
    (SELECT count(*) FROM holds h WHERE h.actor = $2)::integer AS of_caller;

-- name: WakeHolds :exec
UPDATE holds SET due_time = least(due_time, now()), moved = moved OR @moved WHERE cluster_name = $1;

-- Of the holds that are due for one cluster it takes only the oldest, so that they keep their order.
-- name: TakeDueHolds :many
UPDATE holds SET lease_time = now() + @lease::interval
WHERE operation_id IN (
    SELECT h.operation_id FROM holds h
    WHERE h.due_time <= now() AND h.lease_time <= now() AND NOT EXISTS (
        SELECT FROM holds older WHERE older.cluster_name = h.cluster_name AND older.operation_id < h.operation_id AND older.due_time <= now()
    )
    ORDER BY h.due_time LIMIT @most FOR UPDATE SKIP LOCKED
)
RETURNING operation_id, cluster_name;

-- name: AllHolds :many
SELECT operation_id, cluster_name FROM holds ORDER BY operation_id;
