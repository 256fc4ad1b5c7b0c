package storage

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/objects"
)

// verdict is an error that knows what it means for the attempt that met it.
type verdict struct {
	error
	outcome api.Outcome
	cause   api.Cause
}

func (v *verdict) Unwrap() error { return v.error }

// fatal reports what no retry can mend.
func fatal(cause api.Cause, format string, args ...any) error {
	return &verdict{fmt.Errorf(format, args...), api.Outcome_OUTCOME_FATAL, cause}
}

// unfit reports what another tracker may not suffer from.
func unfit(format string, args ...any) error {
	return &verdict{fmt.Errorf(format, args...), api.Outcome_OUTCOME_UNFIT, api.Cause_CAUSE_OTHER}
}

// Classify says how an attempt ends on an error from this package.
func Classify(err error) (api.Outcome, api.Cause) {
	if v, ok := errors.AsType[*verdict](err); ok {
		return v.outcome, v.cause
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return api.Outcome_OUTCOME_UNFIT, api.Cause_CAUSE_OTHER
	}
	return api.Outcome_OUTCOME_FAILED, api.Cause_CAUSE_OTHER
}

// ErrChanged means that a file is no longer the version that was listed.
var ErrChanged = objects.ErrChanged

func outputExists(uri string) error {
	return fatal(api.Cause_CAUSE_OUTPUT_EXISTS, "output %s already exists; remove it or name another", uri)
}
