-- name: ClustersToJudge :many
SELECT uid, saves, resource, status, observed, violations FROM clusters
WHERE uid > @after::uuid AND policy_digest IS NOT NULL AND policy_digest IS DISTINCT FROM sqlc.narg(except_digest)::text AND format <= @format::smallint
ORDER BY uid LIMIT 100;

-- A row that was saved since it was read, or is being saved, is left for the next round.
-- name: SaveJudgement :exec
UPDATE clusters SET
    class_digest = $3, pause_end_time = $4, node_version = $5, conditions = $6, policy_digest = $7, violations = $8,
    compliance_time = CASE WHEN (violations = '{}') = ($8 = '{}'::jsonb) THEN coalesce(compliance_time, now()) ELSE now() END
WHERE uid = (SELECT c.uid FROM clusters c WHERE c.uid = $1 AND c.saves = $2 FOR NO KEY UPDATE SKIP LOCKED);
