// Package gke is the one door to Google Cloud: the Container API through
// Google's client, a few Compute and Pub/Sub calls, and what their errors mean.
//
// It never retries. The caller stores what it was doing and comes back, which
// also works across a crash.
package gke

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	container "cloud.google.com/go/container/apiv1"
	"google.golang.org/api/option"
	httptransport "google.golang.org/api/transport/http"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

// callTimeout bounds each read. Writes get their deadline from the caller.
const callTimeout = 10 * time.Second

// Options say where Google Cloud is.
type Options struct {
	// Simulator is the HOST:PORT of a simulator, which is then the only address
	// used, with no credentials. If it is empty, the real services are used,
	// with Application Default Credentials.
	Simulator string
	// DialOptions are added to the connection to the Container API.
	DialOptions []grpc.DialOption
}

// A Client talks to Google Cloud. It is safe for concurrent use.
type Client struct {
	container *container.ClusterManagerClient
	rest      *http.Client
	// The roots of the REST APIs, each ending in a slash.
	computeURL, pubsubURL string
	versions              versionCache
}

// Connect prepares a client. It makes no call to GKE.
func Connect(ctx context.Context, o Options) (*Client, error) {
	connect := connectToGoogle
	if o.Simulator != "" {
		connect = connectToSimulator
	}
	c, err := connect(ctx, o)
	if err != nil {
		return nil, err
	}
	// By default the client repeats deletes, which is not safe after a lost reply.
	c.container.CallOptions = &container.ClusterManagerCallOptions{}
	return c, nil
}

func connectToGoogle(ctx context.Context, o Options) (*Client, error) {
	const advice = "set up Application Default Credentials, or pass --simulator"
	scopes := option.WithScopes(container.DefaultAuthScopes()...)
	rest, _, err := httptransport.NewClient(ctx, scopes)
	if err != nil {
		return nil, fmt.Errorf("connect to Google Cloud: %w; %s", err, advice)
	}
	options := []option.ClientOption{scopes}
	for _, dial := range o.DialOptions {
		options = append(options, option.WithGRPCDialOption(dial))
	}
	manager, err := container.NewClusterManagerClient(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to GKE: %w; %s", err, advice)
	}
	return &Client{
		container: manager, rest: rest,
		computeURL: "https://compute.googleapis.com/compute/v1/", pubsubURL: "https://pubsub.googleapis.com/v1/",
	}, nil
}

func connectToSimulator(ctx context.Context, o Options) (*Client, error) {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 2*time.Second
	conn, err := grpc.NewClient("passthrough:///"+o.Simulator, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: callTimeout}),
		// Lists are not paged. Google's client lifts the limit only on its own connections.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}, o.DialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to the simulator at %q: %w", o.Simulator, err)
	}
	// Given a connection, the client looks for no credentials.
	manager, err := container.NewClusterManagerClient(ctx, option.WithGRPCConn(conn))
	if err != nil {
		return nil, fmt.Errorf("connect to the simulator at %q: %w", o.Simulator, err)
	}
	root := "http://" + o.Simulator
	return &Client{
		container: manager, rest: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}},
		computeURL: root + "/compute/v1/", pubsubURL: root + "/v1/",
	}, nil
}

// Close ends the client's connections.
func (c *Client) Close() error {
	c.rest.CloseIdleConnections()
	return c.container.Close()
}
