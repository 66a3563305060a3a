// Package gateway serves the gRPC API as REST.
//
// grpc-gateway routes each request and writes its response. Reading the request
// is ours, because its defaults skip what they do not understand, and a skipped
// validateOnly makes a dry run real.
package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	operationsgw "github.com/slipway/slipway/gen/google/longrunning"
	"github.com/slipway/slipway/gen/openapi"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// ProxyJWTKey is the metadata key under which the gRPC server receives the JWT
// that Google's Identity-Aware Proxy adds to a request. The Authorization header
// arrives as "authorization". No other header of the caller's becomes a credential.
const ProxyJWTKey = "x-goog-iap-jwt-assertion"

// New returns a handler for /v1/ and the OpenAPI documents that calls the services on conn.
func New(conn grpc.ClientConnInterface) (http.Handler, error) {
	routes, err := routesOf(
		slipwayv1.File_slipway_v1_cluster_service_proto.Services().ByName("ClusterService"),
		slipwayv1.File_slipway_v1_rollout_service_proto.Services().ByName("RolloutService"),
		longrunningpb.File_google_longrunning_operations_proto.Services().ByName("Operations"),
	)
	if err != nil {
		return nil, err
	}
	conn = requestConn{conn}
	mux := runtime.NewServeMux(
		runtime.WithMiddlewares(routes.readRequests),
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.HTTPBodyMarshaler{Marshaler: &runtime.JSONPb{}}),
		runtime.WithErrorHandler(handleError),
		runtime.WithRoutingErrorHandler(handleRoutingError),
		runtime.WithIncomingHeaderMatcher(func(header string) (string, bool) {
			key := strings.ToLower(header)
			return key, key == ProxyJWTKey || key == IfNoneMatchKey
		}),
		runtime.WithOutgoingHeaderMatcher(func(key string) (string, bool) { return key, key == ETagKey }),
		runtime.WithMetadata(askForParts),
		runtime.WithForwardResponseOption(noteUnmodified),
		runtime.WithForwardResponseOption(sendParts(conn)),
		// Or a POST from `curl -d` could be served as another method.
		runtime.WithDisablePathLengthFallback(),
	)
	err = errors.Join(
		slipwayv1.RegisterClusterServiceHandlerClient(context.Background(), mux, slipwayv1.NewClusterServiceClient(conn)),
		slipwayv1.RegisterRolloutServiceHandlerClient(context.Background(), mux, slipwayv1.NewRolloutServiceClient(conn)),
		operationsgw.RegisterOperationsHandlerClient(context.Background(), mux, longrunningpb.NewOperationsClient(conn)),
		mux.HandlePath(http.MethodGet, "/openapi.json", serveJSON(openapi.JSON)),
		mux.HandlePath(http.MethodGet, "/openapi/v3.json", serveJSON(openapi.V3)),
	)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}), nil
}

func serveJSON(document string) runtime.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, document) // fails only if the caller has left
	}
}

// requestKey holds, in a context, the request message that readRequests read.
type requestKey struct{}

// readRequests reads each API request whole, and leaves the generated handler
// neither query nor body to misread.
func (routes routes) readRequests(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		pattern, _ := runtime.HTTPPattern(r.Context())
		if route, ok := routes[r.Method+" "+pattern.String()]; ok {
			request, err := route.read(http.MaxBytesReader(w, r.Body, maxBody), r.URL.RawQuery, path)
			if err != nil {
				WriteError(w, err)
				return
			}
			r = r.Clone(context.WithValue(r.Context(), requestKey{}, request))
			r.Body, r.URL.RawQuery = http.NoBody, ""
		}
		next(w, r, path)
	}
}

// requestConn sends the request that readRequests read, in place of the one
// that the generated handler made from the path alone.
type requestConn struct{ grpc.ClientConnInterface }

func (c requestConn) Invoke(ctx context.Context, method string, _, reply any, options ...grpc.CallOption) error {
	request, ok := ctx.Value(requestKey{}).(proto.Message)
	if !ok {
		return errors.New("no route reads requests for " + method)
	}
	return c.ClientConnInterface.Invoke(ctx, method, request, reply, options...)
}
