package gkesim

import (
	"context"
	"errors"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/gkesim/model"
)

const maxRequestBytes = 4 << 20

// A method is what the log, the quotas and the faults need to know of an API call.
type method struct{ container, write, startsOperation bool }

var methods = func() map[string]method {
	all := map[string]method{
		"GetInstanceGroupManager":             {},
		"ListInstanceGroupManagers":           {},
		"AggregatedListInstanceGroupManagers": {},
		"GetNetwork":                          {},
		"UpdatePeering":                       {write: true, startsOperation: true},
		"GetGlobalOperation":                  {},
		"WaitGlobalOperation":                 {},
		"GetTopic":                            {},
		"CreateTopic":                         {write: true},
		"TestIamPermissions":                  {},
		"GenerateAccessToken":                 {},
	}
	for _, desc := range pb.ClusterManager_ServiceDesc.Methods {
		output := describe(desc.MethodName).Output().Name()
		starts := output == "Operation" && desc.MethodName != "GetOperation"
		all[desc.MethodName] = method{container: true, write: starts || output == "Empty", startsOperation: starts}
	}
	return all
}()

func describe(method string) protoreflect.MethodDescriptor {
	return pb.File_google_container_v1_cluster_service_proto.Services().ByName("ClusterManager").Methods().ByName(protoreflect.Name(method))
}

// Serve answers plaintext gRPC and HTTP/1.1 on the listener until ctx ends, and then returns nil.
func (s *Sim) Serve(ctx context.Context, listener net.Listener) error {
	rpc := grpc.NewServer(grpc.UnaryInterceptor(s.intercept), grpc.MaxRecvMsgSize(maxRequestBytes))
	pb.RegisterClusterManagerServer(rpc, clusterManager{sim: s})
	defer rpc.Stop()

	rest := http.MaxBytesHandler(s.routes(), maxRequestBytes)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
				rpc.ServeHTTP(w, r)
			} else {
				rest.ServeHTTP(w, r)
			}
		}),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports what matters.
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Sim) routes() http.Handler {
	mux := http.NewServeMux()
	s.routeCompute(mux)
	s.routePubSub(mux)
	s.routeIAM(mux)
	s.routeControls(mux)
	mux.HandleFunc("/kubernetes/projects/{project}/locations/{location}/clusters/{cluster}/{path...}", s.serveKubernetes)
	// gcloud asks Service Usage whether the API is on. It carries on after a 404, but not after a 501.
	mux.Handle("GET /v1/projects/{project}/services/{service}", endpoint(func(r *http.Request) (any, error) {
		return nil, status.Errorf(codes.NotFound, "The simulator has no record of service %q.", r.PathValue("service"))
	}))
	mux.Handle("/", endpoint(s.serveContainer))
	return mux
}

// intercept is the one way into the Container API, from gRPC and from REST.
func (s *Sim) intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	call := Call{Method: path.Base(info.FullMethod), Resource: resource(req)}
	if message, ok := req.(proto.Message); ok && methods[call.Method].write {
		call.Request = message
	}
	err = s.exchange(call, func(call *Call, fault Fault) (err error) {
		reply, err = handler(ctx, req)
		if op, ok := reply.(*pb.Operation); ok && err == nil && call.Write {
			call.Operation, s.operations[op.Name].fault = op.Name, fault
		}
		return err
	})
	return reply, err
}

func resource(req any) string {
	switch req := req.(type) {
	case *pb.CreateClusterRequest:
		return req.Parent + "/clusters/" + req.GetCluster().GetName()
	case *pb.CreateNodePoolRequest:
		return req.Parent + "/nodePools/" + req.GetNodePool().GetName()
	case interface{ GetName() string }:
		return req.GetName()
	case interface{ GetParent() string }:
		return req.GetParent()
	}
	return ""
}

func unrouted(r *http.Request) error { return model.Unmodelled(r.Method + " " + r.URL.Path) }
