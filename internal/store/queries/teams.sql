-- name: TeamUsage :one
SELECT count(*)::integer AS clusters, coalesce(sum(max_nodes), 0)::bigint AS nodes
FROM clusters WHERE team = $1 AND name <> @except_name;

-- name: MoveOperations :exec
UPDATE operations SET team = $3 WHERE cluster_name = $1 AND cluster_uid = $2;
