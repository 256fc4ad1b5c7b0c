package logs

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

const (
	pieceBytes  = 256 << 10
	offsetBytes = 8
)

// view is a log at one moment, as far as a reader still needs it.
type view struct {
	head      uint64
	tailStart uint64
	tail      []byte
	changed   <-chan struct{} // Nil if the attempt has ended.
}

// Read sends the log from the request's offset: what there is now or, with Follow, until the attempt ends.
// Where the middle was dropped, a line says how much.
func (s *Store) Read(ctx context.Context, request *api.ReadLogRequest, send func(*api.LogData) error) error {
	if request.Stream != api.LogStream_STDERR && request.Stream != api.LogStream_STDOUT {
		return api.Refuse(api.Refusal_INVALID, "there is no log stream %d", request.Stream)
	}
	id := ID{request.JobUid, request.Attempt.Key()}
	r := reader{path: filepath.Join(s.dir, id.name(request.Stream)), offset: request.Offset, send: send}
	s.mu.Lock()
	live := s.live[id]
	s.mu.Unlock()
	if live == nil {
		err := r.readEnded(request.Stream)
		if err == nil {
			s.markRead(id.name(request.Stream))
		}
		return err
	}
	for {
		now := live.view(request.Stream, r.offset)
		if err := r.catchUp(now); err != nil || now.changed == nil || !request.Follow {
			return err
		}
		select {
		case <-now.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *Attempt) view(which api.LogStream, offset uint64) view {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &a.streams[which]
	start := min(max(s.size-uint64(len(s.tail)), offset), s.size)
	now := view{head: s.head, tailStart: start, tail: slices.Clone(s.tail[uint64(len(s.tail))-(s.size-start):])}
	if !a.ended {
		if a.changed == nil {
			a.changed = make(chan struct{})
		}
		now.changed = a.changed
	}
	return now
}

type reader struct {
	path   string
	offset uint64
	send   func(*api.LogData) error
}

func (r *reader) readEnded(which api.LogStream) error {
	info, err := os.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && which == api.LogStream_STDOUT:
		return api.Refuse(api.Refusal_NOT_FOUND,
			"the tracker holds no stdout of this attempt: it was short or went to the job's output, or it passed the tracker's log retention")
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	ended := view{head: uint64(info.Size())}
	if tail, err := os.ReadFile(r.path + tailSuffix); err == nil && len(tail) > offsetBytes {
		ended.tailStart, ended.tail = binary.BigEndian.Uint64(tail), tail[offsetBytes:]
	}
	return r.catchUp(ended)
}

func (r *reader) catchUp(v view) error {
	if err := r.sendHead(v.head); err != nil || len(v.tail) == 0 {
		return err
	}
	if r.offset < v.tailStart {
		notice := fmt.Appendf(nil, "\n[jobtracker: %d bytes of this log were dropped]\n", v.tailStart-r.offset)
		r.offset = v.tailStart
		if err := r.send(&api.LogData{Data: notice, Next: r.offset}); err != nil {
			return err
		}
	}
	for piece := range slices.Chunk(v.tail[min(r.offset-v.tailStart, uint64(len(v.tail))):], pieceBytes) {
		if err := r.sendPiece(piece); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) sendHead(size uint64) error {
	if r.offset >= size {
		return nil
	}
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	for r.offset < size {
		piece := make([]byte, min(size-r.offset, pieceBytes))
		if _, err := file.ReadAt(piece, int64(r.offset)); err != nil {
			return err
		}
		if err := r.sendPiece(piece); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) sendPiece(piece []byte) error {
	r.offset += uint64(len(piece))
	return r.send(&api.LogData{Data: piece, Next: r.offset})
}
