// Package gke is the one door to Google Cloud: the Container API through
// Google's client, a few Compute and Pub/Sub calls, each cluster's Kubernetes API, and what their errors mean.
//
// It never retries. The caller stores what it was doing and comes back, which
// also works across a crash.
package gke

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"path"
	"slices"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	container "cloud.google.com/go/container/apiv1"
	"google.golang.org/api/option"
	httptransport "google.golang.org/api/transport/http"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// DefaultReadTimeout is that of Google's own client.
const DefaultReadTimeout = 20 * time.Second

// Options say where Google Cloud is.
type Options struct {
	// Simulator is the HOST:PORT of a simulator, which is then the only address
	// used, with no credentials. If it is empty, the real services are used,
	// with Application Default Credentials.
	Simulator string
	// Impersonate, if not nil, returns the service account to act as for a
	// project's clusters, or "" for our own identity.
	Impersonate func(project string) string
	// ReadTimeout bounds each read. Writes get their deadline from the caller.
	ReadTimeout time.Duration
	// DialOptions are added to the connection to the Container API.
	DialOptions []grpc.DialOption
	// Transport, if not nil, carries the HTTP calls to a simulator.
	Transport http.RoundTripper
	// Observe, if not nil, is told of every call.
	Observe Observer
}

// An Observer is told that a call begins, and through done how it ended.
type Observer func(ctx context.Context, method string) (done func(codes.Code))

func (observe Observer) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	done := observe(ctx, path.Base(method))
	err := invoke(ctx, method, request, reply, conn, options...)
	done(status.Code(err))
	return err
}

// A connection is the way to Google Cloud for one identity.
type connection struct {
	container *container.ClusterManagerClient
	rest      *http.Client
	observe   Observer
	// tokens are those of the account that it acts as; nil for our own identity.
	tokens auth.TokenProvider
	// credentials are those that its calls carry; nil for a simulator.
	credentials *auth.Credentials
	readTimeout time.Duration
	// root returns the address of one of Google's REST APIs, such as compute.
	root func(api string) string
}

func (c *connection) computeURL(path string) string { return c.root("compute") + "/compute/v1/" + path }

func connect(ctx context.Context, o Options, tokens auth.TokenProvider) (c *connection, err error) {
	if o.Observe == nil {
		o.Observe = func(context.Context, string) func(codes.Code) { return func(codes.Code) {} }
	}
	o.DialOptions = append(slices.Clip(o.DialOptions), grpc.WithChainUnaryInterceptor(o.Observe.intercept))
	if o.Simulator != "" {
		c, err = connectToSimulator(ctx, o)
	} else {
		c, err = connectToGoogle(ctx, o, tokens)
	}
	if err != nil {
		return nil, err
	}
	// By default the client repeats deletes, which is not safe after a lost reply.
	c.container.CallOptions = &container.ClusterManagerCallOptions{}
	c.observe, c.tokens, c.readTimeout = o.Observe, tokens, o.ReadTimeout
	return c, nil
}

// credentialsFor wraps the tokens, or for nil finds the Application Default Credentials.
func credentialsFor(tokens auth.TokenProvider) (*auth.Credentials, error) {
	if tokens != nil {
		return auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: tokens}), nil
	}
	return credentials.DetectDefault(&credentials.DetectOptions{Scopes: container.DefaultAuthScopes()})
}

func connectToGoogle(ctx context.Context, o Options, tokens auth.TokenProvider) (*connection, error) {
	const advice = "set up Application Default Credentials, or pass --simulator"
	found, err := credentialsFor(tokens)
	if err != nil {
		return nil, fmt.Errorf("connect to Google Cloud: %w; %s", err, advice)
	}
	// With credentials that it finds itself, the HTTP client fetches tokens without any deadline.
	identity := option.WithAuthCredentials(found)
	rest, _, err := httptransport.NewClient(ctx, identity)
	if err != nil {
		return nil, fmt.Errorf("connect to Google Cloud: %w; %s", err, advice)
	}
	options := []option.ClientOption{identity}
	for _, dial := range o.DialOptions {
		options = append(options, option.WithGRPCDialOption(dial))
	}
	manager, err := container.NewClusterManagerClient(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to GKE: %w; %s", err, advice)
	}
	return &connection{container: manager, rest: rest, credentials: found, root: func(api string) string { return "https://" + api + ".googleapis.com" }}, nil
}

func connectToSimulator(ctx context.Context, o Options) (*connection, error) {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 2*time.Second
	conn, err := grpc.NewClient("passthrough:///"+o.Simulator, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: o.ReadTimeout}),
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
	if o.Transport == nil {
		o.Transport = &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	}
	return &connection{container: manager, rest: &http.Client{Transport: o.Transport}, root: func(string) string { return "http://" + o.Simulator }}, nil
}
