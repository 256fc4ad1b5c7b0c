package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/gotask"
)

// executeGo runs one side of a step of a program built on client/mapred.
func (r *run) executeGo(ctx context.Context, s step) error {
	spec, at := s.program.GetGo(), *r.site
	at.environ = append(slices.Clip(at.environ), gotask.Task{Step: spec.GetStep(), Map: s.role == mapper}.Variable())
	p := &program{role: string(s.role), words: append([]string{spec.GetFile()}, spec.GetArgs()...), site: &at, feed: s.feedRecords}
	if s.role == mapper {
		p.feed = func(ctx context.Context, stdin io.Writer) error { return s.in.writeText(ctx, stdin, nil) }
	}
	cutShort := false
	p.drain = func(stdout io.Reader) error {
		records := gotask.NewReader(stdout, r.log)
		var printed int64
		for ; records.Next(); printed++ {
			if err := s.out.Add(records.Key(), records.Value()); err != nil {
				return err
			}
		}
		if combined := int64(records.Combined()); combined > 0 {
			r.count(api.Counter_MAP_OUTPUT_RECORDS, combined-printed) // The collector counts the rest.
			r.count(api.Counter_COMBINE_INPUT_RECORDS, combined)
			r.count(api.Counter_COMBINE_OUTPUT_RECORDS, printed)
		}
		// The program's exit explains a short stream better than the stream can.
		if cutShort = errors.Is(records.Err(), gotask.ErrCutShort); cutShort {
			return nil
		}
		return records.Err()
	}
	if err := r.execute(ctx, p); err != nil || !cutShort {
		return err
	}
	return withStderr(fmt.Errorf("%v exited before it had run its task; on a tracker too, main must reach mapred.Main", p), p.stderrTail)
}

func (s step) feedRecords(ctx context.Context, stdin io.Writer) error {
	records := gotask.NewWriter(stdin)
	if err := s.in.each(ctx, func(key, value []byte, times int) error { return repeat(records.Add, key, value, times) }); err != nil {
		return err
	}
	return records.Close(0)
}
