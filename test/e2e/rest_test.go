package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/genproto/googleapis/rpc/code"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

// A restConn makes each RPC as a REST request, so that one test serves both
// transports. It shares no code with the gateway.
type restConn struct{ root string }

type route struct{ method, path, body string }

var operationRoutes = map[string]route{
	"GetOperation":    {http.MethodGet, "/v1/{name=}", ""},
	"ListOperations":  {http.MethodGet, "/v1/operations", ""},
	"WaitOperation":   {http.MethodPost, "/v1/{name=}:wait", "*"},
	"CancelOperation": {http.MethodPost, "/v1/{name=}:cancel", "*"},
}

func routeOf(fullMethod string) (route, error) {
	service, method, _ := strings.Cut(fullMethod[1:], "/")
	if r, ok := operationRoutes[method]; ok {
		return r, nil
	}
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + method))
	if err != nil {
		return route{}, err
	}
	rule := proto.GetExtension(descriptor.Options(), annotations.E_Http).(*annotations.HttpRule).ProtoReflect()
	verb := rule.WhichOneof(rule.Descriptor().Oneofs().Get(0))
	return route{strings.ToUpper(string(verb.Name())), rule.Get(verb).String(), rule.Get(rule.Descriptor().Fields().ByName("body")).String()}, nil
}

var pathVariable = regexp.MustCompile(`\{([\w.]+)=[^}]*\}`)

func (c restConn) Invoke(ctx context.Context, fullMethod string, request, reply any, _ ...grpc.CallOption) error {
	r, err := routeOf(fullMethod)
	if err != nil {
		return err
	}
	rest := proto.Clone(request.(proto.Message)).ProtoReflect()
	path := pathVariable.ReplaceAllStringFunc(r.path, func(variable string) string {
		m, names := rest, strings.Split(pathVariable.FindStringSubmatch(variable)[1], ".")
		if len(names) == 2 {
			m = m.Mutable(m.Descriptor().Fields().ByJSONName(names[0])).Message()
		}
		fd := m.Descriptor().Fields().ByJSONName(names[len(names)-1])
		defer m.Clear(fd)
		return m.Get(fd).String()
	})
	body, query := "", url.Values{}
	if r.body == "*" {
		body = protojson.Format(rest.Interface())
	} else {
		for fd, value := range rest.Range {
			switch {
			case string(fd.Name()) == r.body:
				body = protojson.Format(value.Message().Interface())
			case fd.Enum() != nil:
				query.Set(fd.JSONName(), string(fd.Enum().Values().ByNumber(value.Enum()).Name()))
			case fd.Name() == "not_before":
				query.Set(fd.JSONName(), strings.Trim(protojson.Format(value.Message().Interface()), `"`))
			case fd.Message() != nil:
				query.Set(fd.JSONName(), strings.Join(value.Message().Interface().(*fieldmaskpb.FieldMask).GetPaths(), ","))
			default:
				query.Set(fd.JSONName(), value.String())
			}
		}
	}
	response, content, err := c.send(ctx, r.method, path+"?"+query.Encode(), body)
	if err != nil {
		return err
	}
	if response != http.StatusOK {
		return statusIn(content)
	}
	if raw, ok := reply.(*httpbody.HttpBody); ok {
		raw.Data = []byte(content)
		return nil
	}
	return protojson.Unmarshal([]byte(content), reply.(proto.Message))
}

func (restConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.New("REST has no streams")
}

// send makes one request, with the context's outgoing metadata as headers.
func (c restConn) send(ctx context.Context, method, target, body string) (httpStatus int, content string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.root+target, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	for key, values := range outgoing {
		request.Header.Set(key, values[0])
		if key == "host" {
			request.Host = values[0]
		}
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	all, err := io.ReadAll(response.Body)
	return response.StatusCode, string(all), err
}

// statusIn reads Google's error envelope.
func statusIn(content string) error {
	var envelope struct {
		Error struct {
			Status, Message string
			Details         json.RawMessage
		}
	}
	if err := json.Unmarshal([]byte(content), &envelope); err != nil {
		return fmt.Errorf("%q is no error envelope: %w", content, err)
	}
	s := &statuspb.Status{}
	if details := envelope.Error.Details; details != nil {
		if err := protojson.Unmarshal(fmt.Appendf(nil, `{"details": %s}`, details), s); err != nil {
			return err
		}
	}
	s.Code, s.Message = code.Code_value[envelope.Error.Status], envelope.Error.Message
	return status.ErrorProto(s)
}

// curl makes a REST request exactly as written.
func (w *world) curl(method, target, body string) (httpStatus int, content string) {
	w.Helper()
	httpStatus, content, err := restConn{root: "http://" + w.server.HTTPAddr()}.send(w.Context(), method, target, body)
	w.must(err)
	return httpStatus, content
}

// curlOperation is curl for a request that answers with an operation.
func (w *world) curlOperation(method, target, body string) (*operation, error) {
	w.Helper()
	httpStatus, content := w.curl(method, target, body)
	if httpStatus != http.StatusOK {
		return nil, statusIn(content)
	}
	op := &operation{}
	return op, protojson.Unmarshal([]byte(content), op)
}
