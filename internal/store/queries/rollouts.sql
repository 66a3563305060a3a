-- name: InsertRollout :execrows
INSERT INTO rollouts (uid, name, terms, preview, creator, create_time, scopes, rules, progress, state, due_time)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now()) ON CONFLICT (name) DO NOTHING;

-- name: Rollout :one
SELECT uid, terms, creator, progress FROM rollouts WHERE name = $1;

-- name: LockRollout :one
SELECT uid, terms, creator, progress FROM rollouts WHERE name = $1 FOR NO KEY UPDATE;

-- name: LockRolloutsOfCluster :many
SELECT uid, terms, creator, progress FROM rollouts r
WHERE EXISTS (
    SELECT FROM rollout_targets t
    WHERE t.cluster_uid = $1 AND t.rollout_uid = r.uid AND (t.state IN ('RUNNING', 'SOAKING') OR t.state = 'PENDING' AND r.end_time IS NULL)
)
ORDER BY uid FOR NO KEY UPDATE;

-- name: RolloutPreview :one
SELECT preview FROM rollouts WHERE uid = $1;

-- name: SaveRollout :exec
UPDATE rollouts SET progress = $2, state = $3, end_time = $4, due_time = now() + sqlc.narg(due_in)::interval WHERE uid = $1;

-- name: TakeDueRollout :one
UPDATE rollouts SET lease_time = now() + @lease::interval
WHERE uid = (SELECT r.uid FROM rollouts r WHERE r.due_time <= now() AND r.lease_time <= now() ORDER BY r.due_time LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
RETURNING name;

-- name: EndRolloutLease :exec
UPDATE rollouts SET lease_time = DEFAULT WHERE name = $1;

-- name: OpenRollouts :many
SELECT name FROM rollouts WHERE end_time IS NULL ORDER BY position;

-- name: ProgressOfOpenRollouts :many
SELECT progress FROM rollouts WHERE end_time IS NULL;

-- name: RolloutRequest :one
SELECT digest FROM rollout_requests q JOIN rollouts r ON r.uid = q.rollout_uid WHERE r.name = $1 AND q.actor = $2 AND q.request_id = $3;

-- name: InsertRolloutRequest :exec
INSERT INTO rollout_requests (rollout_uid, actor, request_id, digest) VALUES ($1, $2, $3, $4);

-- It deletes one, and returns its uid and those of its targets' clusters.
-- name: PurgeRollout :many
WITH gone AS (
    DELETE FROM rollouts WHERE uid IN (
        SELECT r.uid FROM rollouts r
        WHERE r.end_time < now() - @age::interval AND NOT EXISTS (SELECT FROM rollout_targets t WHERE t.rollout_uid = r.uid AND t.state = 'RUNNING')
        LIMIT 1
    )
    RETURNING uid
)
SELECT uid FROM gone UNION ALL SELECT t.cluster_uid FROM rollout_targets t WHERE t.rollout_uid = (SELECT uid FROM gone);
