package gkesim

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// Invoke answers one call of the Container API as Serve would, but without a
// socket, so that a test can run on a virtual clock.
func (s *Sim) Invoke(ctx context.Context, method string, request, reply proto.Message) error {
	for _, desc := range pb.ClusterManager_ServiceDesc.Methods {
		if desc.MethodName != path.Base(method) {
			continue
		}
		answer, err := desc.Handler(clusterManager{sim: s}, ctx, func(into any) error { return merge(into, request) }, grpc.UnaryServerInterceptor(s.intercept))
		if err != nil {
			return err
		}
		return merge(reply, answer)
	}
	return model.Unmodelled(method)
}

func merge(dst, src any) error {
	to, _ := dst.(proto.Message)
	from, _ := src.(proto.Message)
	proto.Merge(to, from)
	return nil
}

// Transport answers HTTP requests as Serve would, but without a socket.
func (s *Sim) Transport() http.RoundTripper { return handlerTransport{s.routes()} }

type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	t.ServeHTTP(recorder, request.Clone(request.Context()))
	return recorder.Result(), nil
}
