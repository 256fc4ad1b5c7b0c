package api

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Error is a refusal. It crosses gRPC with its code: return it from a handler, and call FromRPC at the other end.
type Error struct {
	Code    Refusal_Code
	Message string
	Leader  string // With NOT_LEADER, if one is known.
}

// Refuse makes an Error.
func Refuse(code Refusal_Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Is matches any Error of the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// GRPCStatus is how gRPC sends the error.
func (e *Error) GRPCStatus() *status.Status {
	plain := status.New(e.Code.grpcCode(), Text(e.Message, MaxMessageTextBytes))
	if detailed, err := plain.WithDetails(&Refusal{Code: e.Code, Leader: e.Leader}); err == nil {
		return detailed
	}
	return plain
}

func (x Refusal_Code) grpcCode() codes.Code {
	switch x {
	case Refusal_INVALID:
		return codes.InvalidArgument
	case Refusal_NOT_FOUND:
		return codes.NotFound
	case Refusal_FORBIDDEN:
		return codes.PermissionDenied
	case Refusal_OUTPUT_IN_USE, Refusal_NAME_TAKEN:
		return codes.AlreadyExists
	case Refusal_OVER_LIMIT:
		return codes.ResourceExhausted
	case Refusal_NO_LEADER, Refusal_NOT_LEADER, Refusal_TRY_LATER:
		return codes.Unavailable
	default:
		return codes.FailedPrecondition
	}
}

// FromRPC turns a gRPC error that carries a refusal back into an *Error. It returns any other unchanged.
func FromRPC(err error) error {
	if _, ok := errors.AsType[*Error](err); ok || err == nil {
		return err
	}
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if refusal, ok := detail.(*Refusal); ok {
			return &Error{Code: refusal.Code, Message: st.Message(), Leader: refusal.Leader}
		}
	}
	return err
}

// CodeOf returns the code of a refusal, local or from gRPC, and UNKNOWN for any other error.
func CodeOf(err error) Refusal_Code {
	if refusal, ok := errors.AsType[*Error](FromRPC(err)); ok {
		return refusal.Code
	}
	return Refusal_UNKNOWN
}

// RootCause drops the layers that gRPC puts before "connection refused" and the like.
func RootCause(err error) string {
	text := status.Convert(err).Message()
	if status.Code(err) != codes.Unavailable {
		return text
	}
	return strings.Trim(text[strings.LastIndex(text, ": ")+1:], ` "`)
}
