-- name: InsertRevision :exec
INSERT INTO revisions (cluster_uid, revision, resource, actor, operation_id)
VALUES ($1, $2, (SELECT c.resource FROM clusters c WHERE c.uid = $1), $3, $4);

-- name: Revision :one
SELECT resource FROM revisions WHERE cluster_uid = $1 AND revision = $2;

-- name: PurgeRequests :execrows
WITH gone AS (
    DELETE FROM requests WHERE ctid IN (
        SELECT r.ctid FROM requests r WHERE r.orphan_time < now() - @age::interval ORDER BY r.orphan_time LIMIT 5000
    )
    RETURNING operation_id
), freed AS (
    UPDATE operations SET kept_for_request = false WHERE kept_for_request AND id IN (SELECT operation_id FROM gone)
)
SELECT operation_id FROM gone;

-- name: PurgeOperations :execrows
WITH old AS (
    SELECT o.id, (SELECT true FROM requests r WHERE r.operation_id = o.id LIMIT 1) IS NOT NULL AS has_request
    FROM operations o WHERE o.end_time < now() - @age::interval AND NOT o.kept_for_request ORDER BY o.end_time LIMIT 5000
), kept AS (
    UPDATE operations SET kept_for_request = true WHERE id = ANY (ARRAY(SELECT id FROM old WHERE has_request))
), gone AS (
    DELETE FROM operations WHERE id = ANY (ARRAY(SELECT id FROM old WHERE NOT has_request))
)
SELECT id FROM old;

-- A cluster keeps its latest 100 however old they are, so one can go only if there is another 100 after it.
-- name: PurgeRevisions :execrows
DELETE FROM revisions WHERE (cluster_uid, revision) IN (
    SELECT r.cluster_uid, r.revision
    FROM revisions later JOIN revisions r ON r.cluster_uid = later.cluster_uid AND r.revision = later.revision - 100
    WHERE later.revision > 100 AND r.create_time < now() - @age::interval
    ORDER BY later.cluster_uid, later.revision LIMIT 5000
);
