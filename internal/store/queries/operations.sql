-- name: InsertOperation :exec
INSERT INTO operations (
    id, cluster_uid, cluster_name, team, verb, actor, create_time, end_time, metadata, want, work, error, response, rollout
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14);

-- name: SaveOperation :exec
UPDATE operations SET end_time = $2, metadata = $3, want = $4, work = $5, error = $6, response = $7 WHERE id = $1;

-- name: Operation :one
SELECT * FROM operations WHERE id = $1;

-- name: OpenOperations :many
SELECT * FROM operations WHERE cluster_uid = $1 AND end_time IS NULL ORDER BY coalesce(release_position, position);

-- name: RequestCancel :exec
UPDATE operations SET cancel_requested = true WHERE id = $1;

-- name: CountCorrections :one
SELECT count(*) FROM operations WHERE verb = 'CORRECT' AND create_time > @since;

-- name: Request :one
SELECT digest, operation_id FROM requests WHERE cluster_name = $1 AND actor = $2 AND request_id = $3;

-- name: InsertRequest :exec
INSERT INTO requests (cluster_name, actor, request_id, digest, operation_id) VALUES ($1, $2, $3, $4, $5);

-- name: OrphanRequests :exec
UPDATE requests SET orphan_time = now() WHERE cluster_name = $1 AND orphan_time IS NULL;

-- name: OrphanRequestOf :exec
UPDATE requests SET orphan_time = now() WHERE operation_id = $1;

-- name: OpenOperationsOfClusters :many
SELECT * FROM operations WHERE cluster_uid = ANY(@uids::uuid[]) AND end_time IS NULL ORDER BY coalesce(release_position, position);
