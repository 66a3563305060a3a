-- name: InsertClaim :exec
INSERT INTO address_claims (cluster_name, project, network, block) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;

-- name: OverlappingClaims :many
SELECT block, cluster_name FROM address_claims WHERE network = $1 AND block && @block::cidr ORDER BY block, cluster_name;

-- name: ReleaseClaims :exec
DELETE FROM address_claims WHERE cluster_name = $1 AND NOT (network || ' ' || block::text = ANY (@keep::text[]));

-- name: AbandonClaims :exec
UPDATE address_claims SET abandoned = true WHERE cluster_name = $1;

-- name: ReleaseUnabandonedClaims :exec
DELETE FROM address_claims WHERE cluster_name = $1 AND NOT abandoned;

-- name: AbandonedClaims :many
SELECT DISTINCT a.cluster_name FROM address_claims a
WHERE a.project = $1 AND NOT EXISTS (SELECT FROM clusters c WHERE c.name = a.cluster_name);
