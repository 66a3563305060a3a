package gateway

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
)

// WriteError answers with a gRPC status error in Google's {"error": {...}} envelope.
func WriteError(w http.ResponseWriter, err error) {
	httpStatus := runtime.HTTPStatusFromCode(status.Code(err))
	if custom, ok := errors.AsType[*runtime.HTTPStatusError](err); ok {
		httpStatus, err = custom.HTTPStatus, custom.Err
	}
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			w.Header().Set("Retry-After", strconv.FormatInt(retry.GetRetryDelay().GetSeconds(), 10))
		}
	}
	s := status.Convert(err).Proto()
	envelope := &slipwayv1.ErrorResponse{Error: &slipwayv1.ErrorResponse_Error{
		Code:    int32(httpStatus),
		Message: strings.ToValidUTF8(s.GetMessage(), "\uFFFD"),
		Status:  code.Code(s.GetCode()).String(),
		Details: s.GetDetails(),
	}}
	body, err := protojson.Marshal(envelope)
	if err != nil { // a detail of a type that we do not link
		envelope.Error.Details = nil
		body, _ = protojson.Marshal(envelope)
	}

	if httpStatus == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	_, _ = w.Write(append(body, '\n')) // fails only if the caller has left
}

func handleError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
	WriteError(w, err)
}

func handleRoutingError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	const advice = "/openapi.json lists the routes"
	err := fault.New(fault.NotFound, "", "nothing is served at %.200q; %s", r.URL.Path, advice)
	if httpStatus == http.StatusMethodNotAllowed {
		err = &runtime.HTTPStatusError{
			HTTPStatus: httpStatus,
			Err:        status.Errorf(codes.Unimplemented, "%.20s is not served at %.200q; %s", r.Method, r.URL.Path, advice),
		}
	}
	WriteError(w, err)
}
