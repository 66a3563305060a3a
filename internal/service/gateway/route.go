package gateway

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/service/gateway/httprule"
)

const (
	maxBody       = 1 << 20
	maxParameters = 100
)

// route says how an HTTP request becomes an RPC's request.
type route struct {
	request protoreflect.MessageType
	body    string // the field that the body fills: "*" for all of them, "" for none
}

// routes are keyed by method and path template, as in "GET /v1/operations".
type routes map[string]route

func routesOf(services ...protoreflect.ServiceDescriptor) (routes, error) {
	all := routes{}
	for _, service := range services {
		for i := range service.Methods().Len() {
			method := service.Methods().Get(i)
			request, err := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
			if err != nil {
				return nil, err
			}
			rule := httprule.Of(method)
			for verb, template := range map[string]string{
				http.MethodGet:    rule.GetGet(),
				http.MethodPost:   rule.GetPost(),
				http.MethodPatch:  rule.GetPatch(),
				http.MethodDelete: rule.GetDelete(),
			} {
				if template != "" {
					all[verb+" "+template] = route{request, rule.GetBody()}
				}
			}
		}
	}
	return all, nil
}

// read builds the RPC's request, or says everything that is wrong with it.
func (r route) read(body io.Reader, query string, path map[string]string) (proto.Message, error) {
	data, err := io.ReadAll(body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, &runtime.HTTPStatusError{
			HTTPStatus: http.StatusRequestEntityTooLarge,
			Err:        fault.New(fault.InvalidRequest, "", "the request's body is larger than %d MiB", maxBody>>20),
		}
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, &runtime.HTTPStatusError{
			HTTPStatus: http.StatusRequestTimeout,
			Err:        status.Error(codes.DeadlineExceeded, "the request's body did not arrive in time; send it without pausing"),
		}
	} else if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the request's body could not be read: %v", err)
	}

	request := r.request.New()
	var violations fault.List
	r.readBody(request, data, &violations)
	r.readQuery(request, query, path, &violations)
	for name, value := range path {
		setFromPath(request, name, value, &violations)
	}
	return request.Interface(), violations.Err()
}

func (r route) readBody(request protoreflect.Message, data []byte, violations *fault.List) {
	switch r.body {
	case "":
		// Many HTTP clients always send {}.
		if err := document.Unmarshal(data, &emptypb.Empty{}); err != nil {
			violations.Addf(fault.InvalidRequest, "", "this method takes no body; put its parameters in the query")
		}
		return
	case "*":
	default:
		request = request.Mutable(request.Descriptor().Fields().ByName(protoreflect.Name(r.body))).Message()
	}
	err := document.Unmarshal(data, request.Interface())
	if bad, ok := errors.AsType[*document.Error](err); ok {
		for _, p := range bad.Problems {
			if p.Field == "" {
				p.Message = "the request's body: " + p.String()
			}
			violations.Addf(fault.InvalidSpec, field.Path(p.Field), "%s", p.Message)
		}
	}
}

func (r route) readQuery(request protoreflect.Message, query string, path map[string]string, violations *fault.List) {
	if strings.Count(query, "&") >= maxParameters {
		violations.Addf(fault.InvalidRequest, "", "the query has more than %d parameters", maxParameters)
		return
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		violations.Addf(fault.InvalidRequest, "", "the query is malformed: %v", err)
		return
	}
	parameters := r.parameters(path)
	given := map[protoreflect.FieldDescriptor]bool{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		refuse := func(format string, args ...any) {
			violations.Addf(fault.InvalidRequest, field.Path(url.QueryEscape(name)), format, args...)
		}
		texts := slices.DeleteFunc(values[name], func(text string) bool { return text == "" })
		switch parameter := named(parameters, name); {
		case parameter == nil:
			refuse("unknown query parameter; %s", document.Suggest(name, jsonNames(parameters)))
		case parameter.Kind() == protoreflect.BoolKind && slices.Contains(strings.Split(query, "&"), name):
			// Whoever writes ?validateOnly does not mean "unset".
			refuse("needs a value; write %s=true", name)
		case len(texts) == 0:
		case r.body == "*":
			refuse("this method reads it from the body, not the query; move it there")
		case given[parameter] || (len(texts) > 1 && !isFieldMask(parameter)):
			refuse("given more than once; keep one")
		default:
			given[parameter] = true
			if err := document.SetText(request, parameter, strings.Join(texts, ",")); err != nil {
				refuse("%v", err)
			}
		}
	}
}

// parameters lists the request's fields that neither the path nor a named body fills.
func (r route) parameters(path map[string]string) (parameters []protoreflect.FieldDescriptor) {
	fields := r.request.Descriptor().Fields()
	for i := range fields.Len() {
		name := fields.Get(i).TextName()
		if _, inPath := path[name]; !inPath && name != r.body {
			parameters = append(parameters, fields.Get(i))
		}
	}
	return parameters
}

// setFromPath sets a field such as cluster.name, which the body may repeat but not contradict.
func setFromPath(m protoreflect.Message, name, value string, violations *fault.List) {
	name, rest, nested := strings.Cut(name, ".")
	target := m.Descriptor().Fields().ByName(protoreflect.Name(name))
	if nested {
		setFromPath(m.Mutable(target).Message(), rest, value, violations)
		return
	}
	if m.Has(target) && m.Get(target).String() != value {
		violations.Addf(fault.InvalidRequest, field.Path(name),
			"the body says %.200q but the URL says %.200q; make them agree, or leave it out of the body", m.Get(target).String(), value)
	}
	if err := document.SetText(m, target, value); err != nil {
		violations.Addf(fault.InvalidRequest, field.Path(name), "%v", err)
	}
}

func named(fields []protoreflect.FieldDescriptor, name string) protoreflect.FieldDescriptor {
	for _, f := range fields {
		if f.JSONName() == name || f.TextName() == name {
			return f
		}
	}
	return nil
}

func jsonNames(fields []protoreflect.FieldDescriptor) (names []string) {
	for _, f := range fields {
		names = append(names, f.JSONName())
	}
	return names
}

func isFieldMask(f protoreflect.FieldDescriptor) bool {
	return f.Message() != nil && f.Message().FullName() == "google.protobuf.FieldMask"
}
