package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
)

const (
	parallelFetches = 5
	maxMapsAsked    = 50_000 // in one request
	// maxSilence is how long a tracker may send nothing. A busy one sends empty messages.
	maxSilence = 10 * time.Second
)

// FetchError names the maps whose outputs a reduce cannot get.
type FetchError struct {
	Maps    []*api.AttemptID // at most api.MaxUnfetchable
	Tracker string           // that should hold the first
	Cause   error            // for the first
}

func (e *FetchError) Error() string {
	others := ""
	if len(e.Maps) > 1 {
		others = fmt.Sprintf(" (and %d more)", len(e.Maps)-1)
	}
	return fmt.Sprintf("cannot get the output of %s%s from tracker %q: %v", e.Maps[0].Key(), others, e.Tracker, e.Cause)
}

func (e *FetchError) Unwrap() error { return e.Cause }

// gather finds every segment, or else names every map that is lost, so that they can all run again at once.
func (r *reduceTask) gather(ctx context.Context) error {
	var holders [][]int // places in r.maps, by tracker
	index := map[string]int{}
	for place, m := range r.maps {
		i, seen := index[m.source.GetName()]
		if !seen {
			i, index[m.source.GetName()], holders = len(holders), len(holders), append(holders, nil)
		}
		holders[i] = append(holders[i], place)
	}
	// Reduces start together, and would otherwise all ask the same tracker first.
	rand.Shuffle(len(holders), func(i, j int) { holders[i], holders[j] = holders[j], holders[i] })

	var lost FetchError
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, places := range holders {
		group.Go(func() error {
			if r.maps[places[0]].source.GetName() == r.store.config.Name {
				r.findLocal(places, &lost)
				return nil
			}
			return r.fetchRemote(groupCtx, places, &lost)
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	if len(lost.Maps) > 0 {
		return &lost
	}
	slices.SortStableFunc(r.segments, func(a, b segment) int { return a.origin - b.origin })
	return nil
}

func (r *reduceTask) lose(lost *FetchError, cause error, places ...int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, place := range places[:min(len(places), api.MaxUnfetchable-len(lost.Maps))] {
		if len(lost.Maps) == 0 {
			lost.Tracker, lost.Cause = r.maps[place].source.GetName(), cause
		}
		lost.Maps = append(lost.Maps, r.maps[place].attempt.ID())
	}
}

func (r *reduceTask) findLocal(places []int, lost *FetchError) {
	var found []segment
	var bytes int64
	for _, place := range places {
		before := len(found)
		var err error
		if found, err = r.store.segments(found, r.maps[place].attempt, r.task.Attempt.Task); err != nil {
			r.lose(lost, err, place)
		}
		for i := before; i < len(found); i++ {
			found[i].origin = place
			bytes += found[i].length
		}
	}
	r.progress(bytes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.segments = append(r.segments, found...)
}

// fetchRemote returns only the errors that are this tracker's own.
func (r *reduceTask) fetchRemote(ctx context.Context, places []int, lost *FetchError) error {
	for start := 0; start < len(places); start += maxMapsAsked {
		d := download{reduceTask: r, places: places[start:min(start+maxMapsAsked, len(places))], lost: lost}
		address := r.maps[places[0]].source.GetAddress()
		err := r.store.peers.use(address, func(client api.ShuffleClient) error { return d.run(ctx, client) })
		if own := cmp.Or(d.diskErr, ctx.Err()); own != nil {
			return own
		}
		if status.Code(err) == codes.Unavailable || errors.Is(err, errSilent) {
			err = fmt.Errorf("%s: %s; if that tracker runs, check its --advertise address, and any firewall between the trackers", address, api.RootCause(err))
		}
		if err != nil {
			r.lose(lost, err, places[start:]...)
			break
		}
	}
	return nil
}

// download is one request to another tracker.
type download struct {
	*reduceTask
	places  []int
	lost    *FetchError
	awaited []segment // announced, and cut down to what has not arrived
	diskErr error
}

var (
	errSilent  = fmt.Errorf("it sent nothing for %s", maxSilence)
	errGarbled = errors.New("its answer does not match the request")
)

func (d *download) run(ctx context.Context, client api.ShuffleClient) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	request := &api.FetchPartitionRequest{Job: d.task.Attempt.Job, Partition: d.task.Attempt.Task}
	for _, place := range d.places {
		attempt := d.maps[place].attempt
		request.Tasks, request.Numbers = append(request.Tasks, attempt.Task), append(request.Numbers, attempt.Number)
	}
	stream, err := client.FetchPartition(ctx, request, grpc.ForceCodecV2(&receivingCodec{CodecV2: plainCodec()}))
	for err == nil {
		var message *api.PartitionData
		if message, err = stream.Recv(); err == nil {
			watchdog.Stop()
			err = d.receive(message)
			watchdog.Reset(maxSilence)
		}
	}
	if !errors.Is(err, io.EOF) {
		return cmp.Or(context.Cause(ctx), err)
	}
	if len(d.awaited) > 0 {
		return errGarbled
	}
	return nil
}

func (d *download) receive(message *api.PartitionData) error {
	unasked := func(i uint32) bool { return int(i) >= len(d.places) }
	absurd := func(length uint64) bool { return length == 0 || length > maxMemoryBytes+MaxRecordBytes }
	if len(message.Maps) != len(message.Lengths) || slices.ContainsFunc(message.Lengths, absurd) ||
		slices.ContainsFunc(message.Maps, unasked) || slices.ContainsFunc(message.Lost, unasked) {
		return errGarbled
	}
	for _, i := range message.Lost {
		d.lose(d.lost, errors.New(message.Cause), d.places[i])
	}
	for n, i := range message.Maps {
		d.awaited = append(d.awaited, d.place(d.places[i], int64(message.Lengths[n])))
	}
	d.progress(int64(len(message.Data)))
	return d.keep(message.Data)
}

func (d *download) keep(data []byte) error {
	for len(data) > 0 {
		if len(d.awaited) == 0 {
			return errGarbled
		}
		s := &d.awaited[0]
		n := min(int64(len(data)), s.length)
		if s.data != nil {
			s.data = s.data[copy(s.data, data[:n]):]
		} else if _, err := d.file.WriteAt(data[:n], s.offset); err != nil {
			d.diskErr = fmt.Errorf("store fetched map outputs: %w", err)
			return d.diskErr
		}
		if data, s.offset, s.length = data[n:], s.offset+n, s.length-n; s.length == 0 {
			d.awaited = d.awaited[1:]
		}
	}
	return nil
}
