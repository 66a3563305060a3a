-- A cluster that is shrinking still has its old size.
-- name: TeamUsage :one
SELECT count(*)::integer AS clusters, coalesce(sum(greatest(wanted_nodes, applied_nodes)), 0)::bigint AS nodes
FROM clusters WHERE team = $1 AND uid <> @except_uid;

-- name: MoveOperations :exec
UPDATE operations SET team = $3 WHERE cluster_name = $1 AND cluster_uid = $2;
