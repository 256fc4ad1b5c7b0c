package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
	"github.com/jobtracker/jobtracker/internal/storage"
)

type role string

const (
	mapper   role = "mapper"
	combiner role = "combiner"
	reducer  role = "reducer"
)

// step is a mapper, a combiner or a reducer, between its input and its output.
type step struct {
	role    role
	program *api.Program
	in      source
	out     sink
}

func isProcess(p *api.Program) bool { return p.GetCommand() != nil || p.GetGo() != nil }

func (r *run) apply(ctx context.Context, s step) error {
	switch s.program.GetKind().(type) {
	case nil:
		return s.identity(ctx)
	case *api.Program_Command:
		return r.execute(ctx, s.command(r.site))
	case *api.Program_Go:
		return r.executeGo(ctx, s)
	case *api.Program_Aggregate:
		return aggregate(ctx, s.in, s.role == combiner, s.out.Add)
	case *api.Program_FieldSelection:
		return s.selectFields(ctx)
	}
	return Fatal(errors.New("this tracker does not know the job's kind of program; upgrade it"))
}

func (s step) cut() keyspec.Cut {
	return keyspec.Cut{Separator: s.program.GetOutputSeparator(), Fields: int(s.program.GetOutputKeyFields())}
}

// identity keeps records as they are. Lines that have no key yet are cut as if they had passed through cat.
func (s step) identity(ctx context.Context) error {
	if split, ok := s.in.(*splitSource); ok && split.keyless() {
		return split.eachBlock(ctx, func(block storage.Block) error { return s.out.AddLines(block.Data, s.cut()) })
	}
	return s.in.each(ctx, func(key, value []byte, times int) error { return repeat(s.out.Add, key, value, times) })
}

func (s step) command(at *site) *program {
	return &program{
		role: string(s.role), words: s.program.GetCommand().GetWords(), site: at, muted: s.out == sink(discard{}),
		feed: func(ctx context.Context, stdin io.Writer) error {
			return s.in.writeText(ctx, stdin, s.program.GetInputSeparator())
		},
		drain: func(stdout io.Reader) error {
			lines := storage.NewLines(stdout)
			defer lines.Close()
			err := eachBlock(lines, func(block storage.Block) error { return s.out.AddLines(block.Data, s.cut()) })
			if errors.Is(err, storage.ErrLineTooLong) {
				return fmt.Errorf("in what the %s printed, %w; have it end each record with a newline", s.role, err)
			}
			return err
		},
	}
}

func (s step) selectFields(ctx context.Context) error {
	spec := s.program.GetFieldSelection()
	selection, err := keyspec.NewSelection(spec)
	if err != nil {
		return Fatal(err)
	}
	if part, ok := s.out.(*partSink); ok && s.role == reducer && selection.OneSided() {
		part.separator = nil
	}
	split, mapping := s.in.(*splitSource)
	var joined []byte
	return s.in.each(ctx, func(key, value []byte, times int) error {
		switch {
		case !mapping:
			joined = append(append(append(joined[:0], key...), spec.GetSeparator()...), value...)
			key, value = selection.Select(joined)
		case split.format.GetIgnoreKey():
			key, value = selection.Select(value)
		default:
			key, value = selection.Select(key, value)
		}
		return repeat(s.out.Add, key, value, times)
	})
}
