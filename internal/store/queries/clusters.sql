-- name: ClusterByName :one
SELECT * FROM clusters WHERE name = $1;

-- name: ClusterByUID :one
SELECT * FROM clusters WHERE uid = $1;

-- name: ClusterCounters :one
SELECT uid, saves, wake, pass, format FROM clusters WHERE uid = $1;

-- name: LockCluster :one
SELECT uid, saves, wake, pass, format FROM clusters WHERE uid = $1 FOR NO KEY UPDATE;

-- name: LockClusterByName :one
SELECT uid, saves, wake, pass, format FROM clusters WHERE name = $1 FOR NO KEY UPDATE;

-- name: BeginPass :one
UPDATE clusters SET pass = pass + 1, format = @format, epoch = -1 WHERE uid = $1 AND format <= @format RETURNING *;

-- name: ViewCluster :one
SELECT c.resource, c.state, c.status, c.observed, c.location,
    (c.wake = c.observed_wake AND c.memory -> 'readError' IS NULL)::boolean AS current,
    p.sweep_time, p.sweep_error, p.partial_sweep_time, p.unlisted_zones,
    c.policy_digest, c.violations, c.compliance_time
FROM clusters c JOIN projects p ON p.id = c.project
WHERE c.name = $1;

-- name: LastRead :one
SELECT observed_wake, coalesce(memory ->> 'readError', '')::text AS error FROM clusters WHERE uid = $1;

-- name: InsertCluster :exec
INSERT INTO clusters (
    uid, name, project, location, state, resource, team, class, labels, annotations,
    deletion_protection, drift_policy, create_time, update_time, expire_time, max_nodes, class_spec,
    format, class_digest, policy_digest, epoch, due_time
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, NULL, -1, now() + @due_in::interval);

-- name: SaveResource :exec
UPDATE clusters SET
    state = $2, resource = $3, team = $4, class = $5, labels = $6, annotations = $7,
    deletion_protection = $8, drift_policy = $9, update_time = $10, expire_time = $11, max_nodes = $12, class_spec = $13,
    class_digest = $15, pause_end_time = $16, saves = saves + 1, format = $14, epoch = -1, due_time = now() + @due_in::interval
WHERE uid = $1;

-- PostgreSQL writes a large value to TOAST again whenever it is assigned, even an equal one, unless it is the column itself.
-- name: SaveActual :exec
UPDATE clusters SET
    observation = CASE WHEN observation = $6 THEN observation ELSE $6 END,
    observed = CASE WHEN observed = $17 THEN observed ELSE $17 END,
    state = $2, status = $3, applied = $4, owned = $5, predecessor = $7, memory = $8,
    fingerprint = $9, mode = $10, dataplane = $11, release_channel = $12, version = $13, drifted = $14,
    observed_wake = $15, max_nodes = $16,
    class_digest = $18, pause_end_time = $19, node_version = $20, conditions = $21, policy_digest = $22, violations = $23,
    compliance_time = CASE WHEN (violations = '{}') = ($23 = '{}'::jsonb) THEN coalesce(compliance_time, now()) ELSE now() END,
    saves = saves + 1, due_time = now() + sqlc.narg(due_in)::interval
WHERE uid = $1;

-- A record that is locked, or has been saved or woken since it was loaded, is left to its job or to the next sweep.
-- name: SaveSizes :exec
UPDATE clusters SET status = $3, memory = $4, fingerprint = $5, max_nodes = $6, saves = saves + 1
WHERE uid = (SELECT c.uid FROM clusters c WHERE c.uid = $1 AND c.saves = $2 AND c.wake = c.observed_wake FOR NO KEY UPDATE SKIP LOCKED);

-- name: WakeCluster :one
UPDATE clusters SET wake = wake + 1, due_time = now() + @due_in::interval WHERE uid = $1 RETURNING wake;

-- name: TakeDueClusters :many
UPDATE clusters SET due_time = now() + @due_in::interval
WHERE uid IN (SELECT c.uid FROM clusters c WHERE c.due_time <= now() ORDER BY c.due_time LIMIT 500 FOR NO KEY UPDATE SKIP LOCKED)
RETURNING uid;

-- name: DeleteCluster :exec
DELETE FROM clusters WHERE uid = $1;

-- name: ClusterFingerprints :many
-- That of a record of an older format matches nothing, so that it is read once more, for all that this version observes.
SELECT uid, name, location, (CASE WHEN format >= @format::smallint THEN fingerprint ELSE 'outdated' END)::text AS fingerprint,
    coalesce(memory ->> 'gkeId', '')::text AS gke_id
FROM clusters WHERE project = @project;

-- name: ClusterUIDs :many
SELECT uid FROM clusters ORDER BY uid;

-- name: ClustersByUID :many
SELECT * FROM clusters WHERE uid = ANY(@uids::uuid[]);
