package gke

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/fault"

	"github.com/slipway/slipway/internal/cluster"
)

// Compute, Pub/Sub and IAM are called over plain HTTP: their generated clients would
// double the size of the program for a few calls. Each has a name, for the Observer.

func get[Reply any](ctx context.Context, c *connection, name, url string) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	return exchange[Reply](ctx, c, name, http.MethodGet, url, nil)
}

func send[Reply, Body any](ctx context.Context, c *connection, name, method, url string, body Body) (reply Reply, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, fmt.Errorf("encode the request to %s: %w", url, err)
	}
	return exchange[Reply](ctx, c, name, method, url, bytes.NewReader(encoded))
}

func exchange[Reply any](ctx context.Context, c *connection, name, method, url string, body io.Reader) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return reply, &cluster.CallError{Kind: cluster.Refused, Reason: fault.GKERefused, Message: err.Error()}
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	done, result := c.observe(ctx, name), codes.Unavailable
	defer func() { done(result) }()
	response, err := c.rest.Do(request)
	if err != nil {
		return reply, classify(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return reply, classify(err)
	}
	if response.StatusCode != http.StatusOK {
		refusal := statusOf(response, content)
		result = refusal.Code()
		return reply, classify(refusal.Err())
	}
	result = codes.OK
	err = json.Unmarshal(content, &reply)
	return reply, classify(err)
}

var codeOfHTTP = map[int]codes.Code{
	http.StatusBadRequest:         codes.InvalidArgument,
	http.StatusUnauthorized:       codes.Unauthenticated,
	http.StatusForbidden:          codes.PermissionDenied,
	http.StatusNotFound:           codes.NotFound,
	http.StatusConflict:           codes.AlreadyExists,
	http.StatusPreconditionFailed: codes.Aborted,
	http.StatusTooManyRequests:    codes.ResourceExhausted,
	http.StatusNotImplemented:     codes.Unimplemented,
	http.StatusGatewayTimeout:     codes.DeadlineExceeded,
}

// statusOf reads Google's error envelope. Compute's often lacks the status name.
func statusOf(response *http.Response, content []byte) *status.Status {
	var envelope struct {
		Error struct{ Message, Status string }
	}
	_ = json.Unmarshal(content, &envelope) // a proxy's error page leaves it empty
	c := cmp.Or(codes.Code(code.Code_value[envelope.Error.Status]), codeOfHTTP[response.StatusCode], codes.Unavailable)
	return status.New(c, cmp.Or(envelope.Error.Message, response.Status))
}
