package gke

import (
	"context"
	"net/http"
	"strings"

	"github.com/slipway/slipway/internal/cluster"
)

// topicURL escapes the percent signs that a topic's name may hold.
func (c *connection) topicURL(name string) string {
	return c.root("pubsub") + "/v1/" + strings.ReplaceAll(name, "%", "%25")
}

func (c *connection) topicExists(ctx context.Context, name string) (bool, error) {
	_, err := get[struct{}](ctx, c, "GetTopic", c.topicURL(name))
	if isKind(err, cluster.NotFound) {
		return false, nil
	}
	return err == nil, err
}

// createTopic takes an existing topic as success: clusters share one.
func (c *connection) createTopic(ctx context.Context, name string) (cluster.GKEOperation, error) {
	body := map[string]map[string]string{"labels": {"content": "gke-notifications"}}
	if _, err := send[struct{}](ctx, c, "CreateTopic", http.MethodPut, c.topicURL(name), body); err != nil && !isKind(err, cluster.AlreadyExists) {
		return cluster.GKEOperation{}, err
	}
	return cluster.GKEOperation{Done: true}, nil
}
