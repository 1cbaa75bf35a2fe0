// Package api carries refusals across gRPC. The generated client and server are
// in package registryv1.
package api

import (
	"encoding/json/v2"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tierbound/tierbound/api/registryv1"
	"github.com/tierbound/tierbound/attest/denial"
)

var grpcCodes = map[int]codes.Code{
	http.StatusBadRequest:         codes.InvalidArgument,
	http.StatusUnauthorized:       codes.Unauthenticated,
	http.StatusForbidden:          codes.PermissionDenied,
	http.StatusNotFound:           codes.NotFound,
	http.StatusConflict:           codes.Aborted,
	http.StatusTooManyRequests:    codes.ResourceExhausted,
	http.StatusServiceUnavailable: codes.Unavailable,
}

// ToStatus returns a refusal as a gRPC status.
func ToStatus(refusal *denial.Error) *status.Status {
	plain := status.New(grpcCodes[refusal.Code.HTTPStatus()], refusal.Message)
	detail := &registryv1.Denial{Error: string(refusal.Code), Reason: string(refusal.Reason)}
	if refusal.Details != nil {
		detail.ErrorDetails, _ = ToStruct(refusal.Details) // the message stands without it
	}
	if detailed, err := plain.WithDetails(detail); err == nil {
		return detailed
	}
	return plain
}

// FromError returns the refusal in an error from a gRPC call, or nil.
func FromError(err error) *denial.Error {
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if d, ok := detail.(*registryv1.Denial); ok {
			refusal := &denial.Error{Code: denial.Code(d.GetError()), Reason: denial.Reason(d.GetReason()), Message: s.Message()}
			if d.GetErrorDetails() != nil && FromStruct(d.GetErrorDetails(), &refusal.Details) != nil {
				refusal.Details = nil
			}
			return refusal
		}
	}
	return nil
}

// ToStruct returns the JSON form of a value, such as an attest.Record.
func ToStruct(value any) (*structpb.Struct, error) {
	var members map[string]any
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &members)
	}
	if err != nil {
		return nil, err
	}
	return structpb.NewStruct(members)
}

// FromStruct is the inverse of [ToStruct].
func FromStruct(s *structpb.Struct, into any) error {
	data, err := s.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
