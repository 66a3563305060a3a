package gateway

import (
	"context"
	"net/http"
	"slices"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// A method that serves a file may send an ETagKey in its header. If the request's IfNoneMatchKey
// has the same value, it need not send the file: the caller is told that its copy is current.
const (
	ETagKey        = "etag"
	IfNoneMatchKey = "if-none-match"
)

// A request with a PartKey takes a file in parts, so that a large one is never whole in memory. The
// value is empty for the first part. Each reply's header has the value for the next, if there is one.
const PartKey = "file-part"

func noteUnmodified(ctx context.Context, w http.ResponseWriter, _ proto.Message) error {
	sent, _ := metadata.FromOutgoingContext(ctx)
	if tag := w.Header().Get(ETagKey); tag != "" && slices.Contains(sent.Get(IfNoneMatchKey), tag) {
		w.WriteHeader(http.StatusNotModified)
	}
	return nil
}

func askForParts(_ context.Context, r *http.Request) metadata.MD {
	if !r.ProtoAtLeast(1, 1) { // in HTTP/1.0 a reply that is broken off looks like one that has ended
		return nil
	}
	return metadata.Pairs(PartKey, "")
}

// sendParts writes every part of a file but the last, which it leaves in the reply.
func sendParts(conn grpc.ClientConnInterface) func(context.Context, http.ResponseWriter, proto.Message) error {
	return func(ctx context.Context, w http.ResponseWriter, reply proto.Message) error {
		part, isFile := reply.(*httpbody.HttpBody)
		if !isFile {
			return nil
		}
		method, _ := runtime.RPCMethod(ctx)
		sent, _ := metadata.FromOutgoingContext(ctx)
		first, _ := runtime.ServerMetadataFromContext(ctx)
		for header := first.HeaderMD; header[PartKey] != nil; {
			_, err := w.Write(part.GetData())
			if err == nil {
				part.Reset()
				sent[PartKey] = header[PartKey]
				err = conn.Invoke(metadata.NewOutgoingContext(ctx, sent), method, nil, part, grpc.Header(&header))
			}
			if err != nil { // the status is sent, so only a broken connection keeps the caller from taking this for the whole
				panic(http.ErrAbortHandler)
			}
		}
		return nil
	}
}
