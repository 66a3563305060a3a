-- name: InsertRevision :exec
INSERT INTO revisions (cluster_uid, revision, resource, actor, operation_id)
VALUES ($1, $2, (SELECT c.resource FROM clusters c WHERE c.uid = $1), $3, $4);

-- name: Revision :one
SELECT resource FROM revisions WHERE cluster_uid = $1 AND revision = $2;

-- name: PurgeRequests :execrows
DELETE FROM requests WHERE ctid IN (
    SELECT r.ctid FROM requests r WHERE r.orphan_time < now() - @age::interval LIMIT 5000
);

-- name: PurgeOperations :execrows
DELETE FROM operations WHERE id IN (
    SELECT o.id FROM operations o
    WHERE o.end_time < now() - @age::interval AND NOT EXISTS (SELECT FROM requests r WHERE r.operation_id = o.id)
    LIMIT 5000
);

-- A cluster keeps its latest 100 however old they are, so one can go only if there is another 100 after it.
-- name: PurgeRevisions :execrows
DELETE FROM revisions WHERE (cluster_uid, revision) IN (
    SELECT r.cluster_uid, r.revision
    FROM revisions later JOIN revisions r ON r.cluster_uid = later.cluster_uid AND r.revision = later.revision - 100
    WHERE later.revision > 100 AND r.create_time < now() - @age::interval
    ORDER BY later.cluster_uid, later.revision LIMIT 5000
);
