-- Each target's rules come as a JSON array, since an array of arrays must be square.
-- name: InsertTargets :exec
INSERT INTO rollout_targets (rollout_uid, cluster_uid, cluster_name, position, wave, plan, rules, reverts, state, message, due_time, memory)
SELECT $1, t.cluster_uid::uuid, t.cluster_name, t.position, t.wave, t.plan, ARRAY(SELECT jsonb_array_elements_text(t.rules::jsonb)), t.reverts,
    t.state, t.message, @due_time, t.memory::jsonb
FROM (
    SELECT unnest(@cluster_uids::text[]) AS cluster_uid, unnest(@cluster_names::text[]) AS cluster_name, unnest(@positions::integer[]) AS position,
        unnest(@waves::integer[]) AS wave, unnest(@plans::bytea[]) AS plan, unnest(@rules::text[]) AS rules, unnest(@reverts::bytea[]) AS reverts,
        unnest(@states::text[]) AS state, unnest(@messages::text[]) AS message, unnest(@memories::text[]) AS memory
) t;

-- name: SaveTarget :exec
UPDATE rollout_targets SET state = $3, operation_id = $4, message = $5, due_time = $6, memory = $7, undo = $8
WHERE rollout_uid = $1 AND cluster_uid = $2;

-- name: OpenTargetsOfCluster :many
SELECT * FROM rollout_targets WHERE cluster_uid = $1 AND state IN ('PENDING', 'RUNNING', 'SOAKING');

-- name: NextTargets :many
(SELECT * FROM rollout_targets a WHERE a.rollout_uid = $1 AND a.state = 'RUNNING' ORDER BY a.position)
UNION ALL
(SELECT * FROM rollout_targets b WHERE b.rollout_uid = $1 AND b.state = 'SOAKING' ORDER BY b.due_time LIMIT @most)
UNION ALL
(SELECT * FROM rollout_targets c WHERE c.rollout_uid = $1 AND c.state = 'PENDING' AND c.wave = @wave ORDER BY c.due_time, c.position LIMIT @most);

-- name: FailedOrNamedTargets :many
SELECT * FROM rollout_targets
WHERE rollout_uid = $1 AND (state = 'FAILED' OR cluster_name = ANY(@names::text[]) OR split_part(cluster_name, '/', 6) = ANY(@names::text[]))
ORDER BY position;

-- name: ReversibleTargets :many
SELECT * FROM rollout_targets WHERE rollout_uid = $1 AND undo IS NOT NULL ORDER BY position;

-- name: CountVisibleTargets :many
SELECT t.wave, t.state, count(*)::integer AS n FROM rollout_targets t JOIN event_owners o USING (cluster_uid)
WHERE t.rollout_uid = $1 AND (o.project || '/' || o.team = ANY(@scopes::text[]) OR t.rules && @rules::text[])
GROUP BY t.wave, t.state;

-- name: VisibleTargets :many
SELECT t.cluster_name FROM rollout_targets t JOIN event_owners o USING (cluster_uid)
WHERE t.rollout_uid = $1 AND (o.project || '/' || o.team = ANY(@scopes::text[]) OR t.rules && @rules::text[]);

-- name: BusyTargets :many
SELECT t.cluster_uid, r.name FROM rollout_targets t JOIN rollouts r ON r.uid = t.rollout_uid
WHERE t.cluster_uid = ANY(@uids::uuid[]) AND t.state IN ('RUNNING', 'SOAKING');
