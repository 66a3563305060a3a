package gkesim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/gkesim/model"
)

const invalidValue = "Invalid value at "

// A route is one REST binding of the Container API, such as
// POST /v1/{name=projects/*/locations/*/clusters/*}:setResourceLabels.
type route struct {
	verb, pattern, suffix string
	field                 protoreflect.Name
	handler               grpc.MethodHandler
}

// containerRoutes come from the API's own descriptors, so that they are Google's by construction.
var containerRoutes = func() (routes []route) {
	binding := regexp.MustCompile(`^/v1/\{(\w+)=([^}]+)\}(.*)$`)
	for _, desc := range pb.ClusterManager_ServiceDesc.Methods {
		rule, _ := proto.GetExtension(describe(desc.MethodName).Options(), annotations.E_Http).(*annotations.HttpRule)
		for verb, template := range map[string]string{
			http.MethodGet: rule.GetGet(), http.MethodPost: rule.GetPost(), http.MethodPut: rule.GetPut(), http.MethodDelete: rule.GetDelete(),
		} {
			if m := binding.FindStringSubmatch(template); m != nil {
				routes = append(routes, route{verb: verb, field: protoreflect.Name(m[1]), pattern: m[2], suffix: m[3], handler: desc.Handler})
			}
		}
	}
	return routes
}()

func (rt route) match(r *http.Request) (name string, ok bool) {
	rest, versioned := strings.CutPrefix(r.URL.Path, "/v1/")
	name, suffixed := strings.CutSuffix(rest, rt.suffix)
	if r.Method != rt.verb || !versioned || !suffixed {
		return "", false
	}
	_, ok = model.Match(rt.pattern, name)
	return name, ok
}

func (s *Sim) serveContainer(r *http.Request) (any, error) {
	for _, rt := range containerRoutes {
		name, ok := rt.match(r)
		if !ok {
			continue
		}
		return rt.handler(clusterManager{sim: s}, r.Context(), func(req any) error {
			message, _ := req.(proto.Message)
			if err := readRequest(r.Body, message); err != nil {
				return err
			}
			// The URL wins: Terraform puts a bare pool name into the body.
			m := message.ProtoReflect()
			m.Set(m.Descriptor().Fields().ByName(rt.field), protoreflect.ValueOfString(name))
			return nil
		}, s.intercept)
	}
	return nil, unrouted(r)
}

// readRequest reads a body as Google's front end does: unknown fields pass, unknown enum values do not.
func readRequest(body io.Reader, into proto.Message) error {
	text, err := io.ReadAll(body)
	if err != nil {
		return badJSON(err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, into); err != nil {
		return badJSON(err)
	}
	var found findings
	found.inMessage(into.ProtoReflect().Descriptor(), "", text)
	switch {
	case len(found.badValues) > 0:
		return status.Error(codes.InvalidArgument, strings.Join(found.badValues, "\n"))
	case found.unknownUpdate != "":
		return model.Unmodelled(found.unknownUpdate)
	}
	return nil
}

// findings are what protojson passed over in silence, in a body that it accepted.
type findings struct {
	badValues []string
	// unknownUpdate is a change that v1 does not have, which must not look as if it had been made.
	unknownUpdate string
}

func (f *findings) inMessage(desc protoreflect.MessageDescriptor, path string, text json.RawMessage) {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil {
		return // A well-known type, such as a time.
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field := cmp.Or(desc.Fields().ByJSONName(key), desc.Fields().ByTextName(key))
		if field != nil {
			f.inField(field, path+string(field.Name()), object[key])
		} else if desc.Name() == "ClusterUpdate" || desc.Name() == "UpdateNodePoolRequest" {
			f.unknownUpdate = fmt.Sprintf("%s.%s", desc.Name(), key)
		}
	}
}

func (f *findings) inField(field protoreflect.FieldDescriptor, path string, text json.RawMessage) {
	var list []json.RawMessage
	var entries map[string]json.RawMessage
	switch {
	case field.IsList() && json.Unmarshal(text, &list) == nil:
		for i, item := range list {
			f.inValue(field, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case field.IsMap() && json.Unmarshal(text, &entries) == nil:
		for i, key := range slices.Sorted(maps.Keys(entries)) {
			f.inValue(field.MapValue(), fmt.Sprintf("%s[%d].value", path, i), entries[key])
		}
	default:
		f.inValue(field, path, text)
	}
}

func (f *findings) inValue(field protoreflect.FieldDescriptor, path string, text json.RawMessage) {
	var name *string
	switch enum := field.Enum(); {
	case field.Message() != nil:
		f.inMessage(field.Message(), path+".", text)
	case enum != nil && json.Unmarshal(text, &name) == nil && name != nil && enum.Values().ByName(protoreflect.Name(*name)) == nil:
		f.badValues = append(f.badValues, fmt.Sprintf("%s'%s' (type.googleapis.com/%s), %q", invalidValue, path, enum.FullName(), *name))
	}
}

// GKE's JSON names the two values of a migrating dataplane, which its Go client has only as numbers.
var (
	migrationNames = map[pb.DatapathProvider]string{
		model.MigratingToAdvanced: `"MIGRATE_TO_ADVANCED_DATAPATH"`,
		model.MigratingToLegacy:   `"MIGRATE_TO_LEGACY_DATAPATH"`,
	}
	datapathKey = regexp.MustCompile(`"datapathProvider"\s*:\s*`)
)

func nameMigrations(text []byte) []byte {
	for number, name := range migrationNames {
		text = respellDatapath(text, strconv.Itoa(int(number)), name)
	}
	return text
}

func numberMigrations(text []byte) []byte {
	for number, name := range migrationNames {
		text = respellDatapath(text, name, strconv.Itoa(int(number)))
	}
	return text
}

func respellDatapath(text []byte, from, to string) []byte {
	for _, key := range slices.Backward(datapathKey.FindAllIndex(text, -1)) {
		if end := key[1]; bytes.HasPrefix(text[end:], []byte(from)) {
			text = slices.Replace(text, end, end+len(from), []byte(to)...)
		}
	}
	return text
}
