-- Each starts before the first event that is younger than the age. "+ 0" keeps PostgreSQL
-- from looking for that along the whole feed.
-- name: AddWebhooks :exec
INSERT INTO webhooks (name, sequence)
SELECT unnest(@names::text[]), coalesce((SELECT min(sequence + 0) - 1 FROM events WHERE create_time >= now() - @age::interval), head) FROM feed
ON CONFLICT DO NOTHING;

-- name: TakeWebhooks :many
UPDATE webhooks SET turn = turn + 1, due_time = now() + @lease::interval
WHERE name IN (
    SELECT w.name FROM webhooks w
    WHERE w.name = ANY (@names::text[]) AND w.due_time <= now() AND w.sequence < (SELECT head FROM feed)
    FOR NO KEY UPDATE SKIP LOCKED
)
RETURNING name, turn, sequence, failures, given_up;

-- name: SaveWebhook :execrows
UPDATE webhooks SET sequence = $3, failures = $4, given_up = $5, due_time = now() + @due_in::interval WHERE name = $1 AND turn = $2;

-- name: WebhookBacklogs :many
SELECT w.name, w.given_up, greatest(now() - coalesce(
    (SELECT e.create_time FROM events e WHERE e.sequence > w.sequence ORDER BY e.sequence LIMIT 1),
    (SELECT e.create_time FROM events e WHERE e.sequence IS NULL ORDER BY e.position LIMIT 1)
), '0')::interval AS lag
FROM webhooks w WHERE w.name = ANY (@names::text[]);
