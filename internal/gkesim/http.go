package gkesim

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// An endpoint answers with a protocol buffer, any other value that marshals to JSON, or an error.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := e(r)
	var body []byte
	if err == nil {
		body, err = marshal(reply)
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err != nil {
		failure := envelope(status.Convert(err))
		w.WriteHeader(failure.Code)
		body, _ = json.Marshal(map[string]errorBody{"error": failure}) // It holds only text and numbers.
	}
	_, _ = w.Write(append(body, '\n')) // The client has gone.
}

func marshal(reply any) ([]byte, error) {
	message, ok := reply.(proto.Message)
	if !ok {
		return json.Marshal(reply)
	}
	body, err := protojson.Marshal(message)
	return nameMigrations(body), err
}

// errorBody is Google's error. Terraform decides whether to retry by the reason in Errors.
type errorBody struct {
	Code    int               `json:"code"`
	Message string            `json:"message"`
	Errors  []errorItem       `json:"errors"`
	Status  string            `json:"status"`
	Details []json.RawMessage `json:"details,omitempty"`
}

type errorItem struct {
	Message string `json:"message"`
	Domain  string `json:"domain,omitempty"`
	Reason  string `json:"reason"`
}

var reasons = map[codes.Code]string{
	codes.InvalidArgument:    "badRequest",
	codes.FailedPrecondition: "failedPrecondition",
	codes.NotFound:           "notFound",
	codes.AlreadyExists:      "alreadyExists",
	codes.Aborted:            "aborted",
	codes.PermissionDenied:   "forbidden",
	codes.ResourceExhausted:  "rateLimitExceeded",
	codes.Unimplemented:      "notImplemented",
}

func envelope(s *status.Status) errorBody {
	item := errorItem{Message: s.Message(), Domain: "global", Reason: "backendError"}
	if strings.HasPrefix(s.Message(), invalidValue) {
		item.Domain, item.Reason = "", "invalid" // Google's front end refuses these before GKE sees them.
	} else if reason, ok := reasons[s.Code()]; ok {
		item.Reason = reason
	}
	body := errorBody{Code: runtime.HTTPStatusFromCode(s.Code()), Message: s.Message(), Errors: []errorItem{item}, Status: codeName(s.Code())}
	for _, detail := range s.Proto().GetDetails() {
		if encoded, err := protojson.Marshal(detail); err == nil {
			body.Details = append(body.Details, encoded)
		}
	}
	return body
}

func codeName(c codes.Code) string {
	return code.Code(status.New(c, "").Proto().GetCode()).String()
}

// decode reads a JSON body as Google does, ignoring the fields that it has no use for.
func decode[T any](r *http.Request) (body T, err error) {
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil && !errors.Is(err, io.EOF) {
		return body, badJSON(err)
	}
	return body, nil
}

func badJSON(err error) error {
	return status.Errorf(codes.InvalidArgument, "Invalid JSON payload received. %v", err)
}
