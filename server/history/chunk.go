package history

import (
	"errors"
	"fmt"
	"iter"

	"github.com/hashicorp/go-hclog"
	"github.com/klauspost/compress/s2"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

const (
	chunkBytes       = 32 << 10 // before compression; the event that passes it is the chunk's last
	chunkHeaderBytes = 2 * numberBytes
)

// chunk is a run of one job's events. Its value, after the batch's number:
//
//	events | notable events | S2 block of (varint length | api.Event)...
type chunk struct {
	first uint64
	value []byte
}

func (c chunk) next() uint64  { return c.first + number(c.value, 1) }
func (c chunk) dull() bool    { return number(c.value, 2) == 0 }
func (c chunk) block() []byte { return c.value[numberBytes+chunkHeaderBytes:] }

func (c chunk) logicalBytes() uint64 {
	size, _ := s2.DecodedLen(c.block()) // A damaged chunk counts for nothing; reading it fails.
	return uint64(size)
}

// frames decompresses the chunk into scratch, if that has room.
func (c chunk) frames(scratch []byte) ([]byte, error) {
	frames, err := s2.Decode(scratch[:cap(scratch)], c.block())
	if err != nil {
		return nil, fmt.Errorf("read the history store: %w", err)
	}
	return frames, nil
}

// events decodes the chunk's frames from the event with that index on.
func (c chunk) events(frames []byte, from uint64) ([]*api.Event, error) {
	var events []*api.Event
	for index := c.first; len(frames) > 0; index++ {
		frame, size := protowire.ConsumeBytes(frames)
		if size < 0 {
			return nil, errors.New("read the history store: a chunk is cut short")
		}
		frames = frames[size:]
		if index >= from {
			event := new(api.Event)
			if err := proto.Unmarshal(frame, event); err != nil {
				return nil, fmt.Errorf("read the history store: %w", err)
			}
			events = append(events, event)
		}
	}
	return events, nil
}

// chunksOf yields a job's chunks, starting with the one that holds the index, or else its last.
func chunksOf(bucket *bbolt.Bucket, seq, index uint64) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		cursor := bucket.Cursor()
		key, value := seekAtOrBefore(cursor, pack(seq, index))
		for key != nil && number(key, 0) == seq && yield(chunk{number(key, 1), value}) {
			key, value = cursor.Next()
		}
	}
}

// packer makes chunks, reusing its buffers.
type packer struct {
	logger               hclog.Logger
	frame, frames, block []byte
}

// pack makes a chunk of the first events, and returns the others.
func (p *packer) pack(batch uint64, events []*api.Event) (chunk, []*api.Event) {
	var count, notables uint64
	for p.frames = p.frames[:0]; count < uint64(len(events)) && len(p.frames) < chunkBytes; count++ {
		p.frames = protowire.AppendBytes(p.frames, p.marshal(events[count]))
		if Matches(events[count], api.EventFilter_EVENTS_NOTABLE) {
			notables++
		}
	}
	p.block = s2.Encode(p.block[:cap(p.block)], p.frames)
	return chunk{events[0].Index, append(pack(batch, count, notables), p.block...)}, events[count:]
}

// marshal keeps the numbers of an event whose text is not UTF-8, so that one bad event cannot stop the writer.
func (p *packer) marshal(e *api.Event) []byte {
	options := proto.MarshalOptions{Deterministic: true}
	frame, err := options.MarshalAppend(p.frame[:0], e)
	if err != nil {
		p.logger.Error("an event is stored without its details", "job", e.Job, "index", e.Index, "error", err)
		frame, _ = options.MarshalAppend(p.frame[:0], &api.Event{
			Type: e.Type, Job: e.Job, Index: e.Index, TimeUs: e.TimeUs, Attempt: e.Attempt, State: e.State, Status: bare(e.Status),
		})
	}
	p.frame = frame
	return frame
}

// bare is a status without its text.
func bare(s *api.JobStatus) *api.JobStatus {
	if s == nil {
		return nil
	}
	return &api.JobStatus{
		Id: s.Id, State: s.State, Phase: s.Phase, SubmittedUs: s.SubmittedUs, StartedUs: s.StartedUs, EndedUs: s.EndedUs,
		Maps: s.Maps, Reduces: s.Reduces, Published: s.Published, Array: s.Array, Events: s.Events,
	}
}
