// Package client is the Go client of Slipway, which gives out GKE clusters through an API.
//
// [New] connects. [Client.Plan] says what a change would do, [Client.Apply] makes exactly that
// change, and [Client.Wait] follows it until the cluster has been read back from GKE. The rest of
// the API is in the fields of a [Client], and in its iterators.
//
// Every call carries the token, and a request id if it takes one and has none. It is repeated
// if the server is briefly away or says to slow down. What the server refuses is an [*Error].
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// DefaultServer is where `server dev` listens.
const DefaultServer = "127.0.0.1:9090"

// maxResponse has room for a full page of large clusters.
const maxResponse = 256 << 20

// Options say how to connect. The zero value suits `server dev`.
type Options struct {
	// Token is a JWT or a static token. For one that must be renewed, put
	// grpc.WithPerRPCCredentials among the DialOptions instead.
	Token string
	// TLS turns TLS on for a server on loopback. Any other always gets it.
	TLS bool
	// CAFile names a PEM file of authorities to trust instead of the system's. It implies TLS.
	CAFile string
	// UserAgent names the program to the server.
	UserAgent string
	// OnOutage, if set, is told when the server stops answering a client that is waiting for it.
	OnOutage func(error)
	// DialOptions are applied after the client's own, so grpc.WithTransportCredentials replaces its TLS.
	DialOptions []grpc.DialOption
}

// A Client talks to one server. It is safe for concurrent use.
type Client struct {
	Clusters   slipwayv1.ClusterServiceClient
	Rollouts   slipwayv1.RolloutServiceClient
	Operations longrunningpb.OperationsClient
	SignIn     signinv1.SignInServiceClient

	conn     *grpc.ClientConn
	onOutage func(error)
	away     atomic.Bool  // onOutage has been told of the present outage
	watchers atomic.Int64 // how many operations are being watched
}

// New returns a client of the server whose gRPC address is HOST:PORT. Nothing is dialled until the first call.
func New(server string, o Options) (*Client, error) {
	if server == "" || strings.Contains(server, "/") {
		return nil, fmt.Errorf("the server is named by its gRPC address as HOST:PORT, such as %s, not %q", DefaultServer, server)
	}
	transport, err := o.transport(server)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(server, slices.Concat([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithChainUnaryInterceptor(translateErrors, o.sendToken, addRequestID, obeyRateLimit),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(retryPolicy),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)),
		grpc.WithUserAgent(cmp.Or(o.UserAgent, "slipway-go")),
	}, o.DialOptions)...)
	if err != nil {
		return nil, fmt.Errorf("the server %q: %w", server, err)
	}
	return &Client{
		Clusters:   slipwayv1.NewClusterServiceClient(conn),
		Rollouts:   slipwayv1.NewRolloutServiceClient(conn),
		Operations: longrunningpb.NewOperationsClient(conn),
		SignIn:     signinv1.NewSignInServiceClient(conn),
		conn:       conn,
		onOutage:   o.OnOutage,
	}, nil
}

// Close ends the connection. Operations go on without it.
func (c *Client) Close() error { return c.conn.Close() }

func (o Options) transport(server string) (credentials.TransportCredentials, error) {
	switch {
	case o.CAFile != "":
		transport, err := credentials.NewClientTLSFromFile(o.CAFile, "")
		if err != nil {
			return nil, fmt.Errorf("the CA file: %w", err)
		}
		return transport, nil
	case isLoopback(server) && !o.TLS:
		return insecure.NewCredentials(), nil
	default:
		return credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12}), nil
	}
}

func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(host) // the zero address is not loopback
	return host == "" || host == "localhost" || ip.IsLoopback()
}

func (o Options) sendToken(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	// A token read from a file often ends in a newline.
	if token := strings.TrimSpace(o.Token); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
