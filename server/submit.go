package server

import (
	"context"
	"crypto/sha256"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/auth"
)

// clientService is what users ask of a cluster. Its methods run on the leader, unless routes says otherwise.
type clientService struct {
	api.UnimplementedJobTrackerServer
	*Server
}

// keyed gives a command its request's key, mixed with the caller and the action so that no two can collide.
func (c *call) keyed(action, key string, command *api.Command) *api.Command {
	if key != "" {
		sum := sha256.Sum256([]byte(action + "\x00" + c.caller.Name + "\x00" + key))
		command.Key = sum[:fsm.KeyBytes]
	}
	return command
}

// change logs one command for a request that has no answer but "done".
func (c *call) change(ctx context.Context, action, key string, command *api.Command) (*api.Done, error) {
	_, err := c.commit(ctx, c.keyed(action, key, command))
	return &api.Done{}, err
}

func (clientService) SubmitJob(ctx context.Context, request *api.SubmitJobRequest) (*api.JobID, error) {
	c := callOf(ctx)
	if err := fsm.CheckSpec(request.Spec); err != nil {
		return nil, err
	}
	if url := request.Spec.NotificationUrl; url != "" {
		if err := c.checkNotificationURL(url); err != nil {
			return nil, err
		}
	}
	commands, err := c.putCommands(request.Chunks)
	if err != nil {
		return nil, err
	}
	return c.commit(ctx, append(commands, c.keyed("submit", request.Key, &api.Command{Op: &api.Command_Submit{Submit: &api.Submit{
		Spec: request.Spec, User: c.caller.Name, Admin: c.caller.Role == auth.RoleAdmin,
	}}}))...)
}

func (clientService) PutChunks(ctx context.Context, request *api.PutChunksRequest) (*api.Done, error) {
	c := callOf(ctx)
	commands, err := c.putCommands(request.Chunks)
	if err == nil {
		_, err = c.commit(ctx, commands...)
	}
	return &api.Done{}, err
}

// putCommands leaves out what the state holds. Should that expire first, the submission is refused and repeated.
func (t *term) putCommands(chunks [][]byte) (commands []*api.Command, err error) {
	for _, data := range chunks {
		if len(data) > api.ChunkBytes {
			return nil, api.Refuse(api.Refusal_OVER_LIMIT, "a chunk has %d bytes; cut files into chunks of at most %d", len(data), api.ChunkBytes)
		}
		hash := sha256.Sum256(data)
		if missing, err := t.missing([][]byte{hash[:]}); err != nil {
			return nil, err
		} else if len(missing) > 0 {
			commands = append(commands, &api.Command{Op: &api.Command_PutChunk{PutChunk: &api.PutChunk{Hash: hash[:], Data: data}}})
		}
	}
	return commands, nil
}

func (clientService) MissingChunks(ctx context.Context, request *api.ChunkList) (*api.ChunkList, error) {
	missing, err := callOf(ctx).missing(request.Hashes)
	return &api.ChunkList{Hashes: missing}, err
}

func (t *term) missing(hashes [][]byte) (missing [][]byte, err error) {
	err = t.locked(func(state *fsm.State) error {
		for _, hash := range hashes {
			if _, held := state.Chunk(hash); !held {
				missing = append(missing, hash)
			}
		}
		return nil
	})
	return missing, err
}
