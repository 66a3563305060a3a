package server

import (
	"context"
	"errors"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A directConn calls the services that are registered with it, in this process.
// REST calls take it: they pass the same interceptor as gRPC calls, and a page
// of clusters is spared being encoded and decoded once more.
type directConn struct {
	intercept grpc.UnaryServerInterceptor
	methods   map[string]directMethod
}

type directMethod struct {
	service any
	handler grpc.MethodHandler
}

func (c directConn) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, method := range desc.Methods {
		c.methods["/"+desc.ServiceName+"/"+method.MethodName] = directMethod{service, method.Handler}
	}
}

func (c directConn) Invoke(ctx context.Context, name string, request, reply any, options ...grpc.CallOption) error {
	method, ok := c.methods[name]
	if !ok {
		return status.Errorf(codes.Unimplemented, "there is no method %s", name)
	}
	sent, _ := metadata.FromOutgoingContext(ctx)
	ctx = metadata.NewIncomingContext(metadata.NewOutgoingContext(ctx, nil), sent) // or the caller's token would go on to GKE
	var stream runtime.ServerTransportStream
	result, err := method.handler(method.service, grpc.NewContextWithServerTransportStream(ctx, &stream), func(into any) error { return move(into, request) }, c.intercept)
	if err != nil {
		return err
	}
	for _, option := range options {
		if header, ok := option.(grpc.HeaderCallOption); ok {
			*header.HeaderAddr = stream.Header()
		}
	}
	return move(reply, result)
}

func (directConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "there are no streams over REST")
}

// move gives dst the fields of src, without copying what they point to.
func move(dst, src any) error {
	to, isMessage := dst.(proto.Message)
	from, alsoMessage := src.(proto.Message)
	if !isMessage || !alsoMessage {
		return errors.New("only protocol buffers can be sent")
	}
	for field, value := range from.ProtoReflect().Range {
		to.ProtoReflect().Set(field, value)
	}
	return nil
}
