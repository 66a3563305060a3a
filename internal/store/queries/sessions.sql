-- name: InsertSession :exec
INSERT INTO sessions (id, tokens, expire_time) VALUES ($1, $2, now() + @lifetime::interval);

-- name: Session :one
SELECT tokens FROM sessions WHERE id = $1 AND expire_time > now();

-- name: LeaseSession :execrows
UPDATE sessions SET lease_time = now() + @lease::interval WHERE id = $1 AND tokens = $2 AND lease_time <= now();

-- name: SaveSession :execrows
UPDATE sessions SET tokens = @tokens, lease_time = '-infinity' WHERE id = @id AND tokens = @leased;

-- name: DeleteSession :one
DELETE FROM sessions WHERE id = $1 RETURNING tokens;

-- name: DeleteSessions :exec
DELETE FROM sessions;

-- name: PurgeSessions :execrows
DELETE FROM sessions WHERE id IN (SELECT s.id FROM sessions s WHERE s.expire_time < now() LIMIT 5000);
