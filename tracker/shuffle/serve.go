package shuffle

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/jobtracker/jobtracker/api"
)

const (
	// maxServing bounds the memory of a tracker that a whole cluster fetches from. The rest wait their turn.
	maxServing   = 32
	messageBytes = 256 << 10
	// beat is the longest that an answer goes without a message.
	beat = maxSilence / 5
)

// ServerOptions suit the gRPC server on which a store is registered.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.WriteBufferSize(128 << 10),
		grpc.ForceServerCodecV2(sendingCodec{plainCodec()}),
		// A frozen reduce must give up its turn.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: maxSilence, Timeout: 2 * maxSilence}),
	}
}

// Register serves the store's outputs to other trackers.
func (s *Store) Register(server grpc.ServiceRegistrar) {
	api.RegisterShuffleServer(server, service{store: s})
}

type service struct {
	api.UnimplementedShuffleServer
	store *Store
}

func (s service) FetchPartition(request *api.FetchPartitionRequest, stream api.Shuffle_FetchPartitionServer) error {
	if err := s.store.config.Authorize(stream.Context()); err != nil {
		return err
	}
	if len(request.Tasks) != len(request.Numbers) {
		return api.Refuse(api.Refusal_INVALID, "the request names %d maps but %d attempts", len(request.Tasks), len(request.Numbers))
	}
	if err := s.awaitTurn(stream); err != nil {
		return err
	}
	defer func() { <-s.store.serving }()

	u := upload{stream: stream, message: &api.PartitionData{}, sent: time.Now()}
	var segments []segment
	for i, task := range request.Tasks {
		attempt := api.AttemptKey{Job: request.Job, Kind: api.TaskKind_MAP, Task: task, Number: request.Numbers[i]}
		var err error
		if segments, err = s.store.segments(segments[:0], attempt, request.Partition); err != nil {
			u.lose(uint32(i), err)
			continue
		}
		for _, segment := range segments {
			if err := u.add(uint32(i), segment); err != nil {
				return err
			}
		}
	}
	return u.send()
}

func (s service) awaitTurn(stream api.Shuffle_FetchPartitionServer) error {
	for {
		select {
		case s.store.serving <- struct{}{}:
			return nil
		case <-stream.Context().Done():
			return stream.Context().Err()
		case <-time.After(beat):
			if err := stream.Send(&api.PartitionData{}); err != nil {
				return err
			}
		}
	}
}

// upload packs segments, large or small, into messages of one size.
type upload struct {
	stream  api.Shuffle_FetchPartitionServer
	message *api.PartitionData
	sent    time.Time
}

func (u *upload) lose(place uint32, cause error) {
	if n := len(u.message.Lost); n == 0 {
		u.message.Cause = api.Text(cause.Error(), api.MaxMessageTextBytes)
	} else if u.message.Lost[n-1] == place {
		return
	}
	u.message.Lost = append(u.message.Lost, place)
}

// add sends a segment's whole length even if it cannot be read, so that the stream keeps its step.
func (u *upload) add(place uint32, s segment) error {
	u.message.Maps, u.message.Lengths = append(u.message.Maps, place), append(u.message.Lengths, uint64(s.length))
	for s.length > 0 {
		if u.message.Data == nil {
			u.message.Data = *payloadPool.Get(0)
		}
		start := len(u.message.Data)
		n := min(s.length, int64(messageBytes-start))
		u.message.Data = u.message.Data[:start+int(n)]
		if err := readFile(s.path, u.message.Data[start:], s.offset); err != nil {
			clear(u.message.Data[start:])
			u.lose(place, err)
		}
		s.offset, s.length = s.offset+n, s.length-n
		if len(u.message.Data) == messageBytes || time.Since(u.sent) > beat {
			if err := u.send(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *upload) send() error {
	err := u.stream.Send(u.message)
	u.message, u.sent = &api.PartitionData{}, time.Now()
	return err
}
