package server

import (
	"bufio"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

func (clientService) SetQueue(ctx context.Context, request *api.SetQueueRequest) (*api.Done, error) {
	return callOf(ctx).change(ctx, "set queue", request.Key, &api.Command{Op: &api.Command_SetQueue{SetQueue: cmp.Or(request.Queue, &api.Queue{})}})
}

func (clientService) DeleteQueue(ctx context.Context, request *api.DeleteQueueRequest) (*api.Done, error) {
	return callOf(ctx).change(ctx, "delete queue", request.Key, &api.Command{Op: &api.Command_DeleteQueue{DeleteQueue: &api.DeleteQueue{
		Name: request.Name,
	}}})
}

func (clientService) DrainTracker(ctx context.Context, request *api.DrainTrackerRequest) (*api.Done, error) {
	return callOf(ctx).change(ctx, "drain", request.Key, &api.Command{Op: &api.Command_DrainTracker{DrainTracker: &api.DrainTracker{
		Name: request.Name, Draining: request.Draining,
	}}})
}

var serialForm = regexp.MustCompile(`^[0-9a-f]{1,40}$`)

func (clientService) RevokeCredential(ctx context.Context, request *api.RevokeCredentialRequest) (*api.Done, error) {
	// As openssl prints it, a serial has capitals, colons and leading zeros.
	serial := strings.TrimLeft(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(request.Serial)), ":", ""), "0")
	if !serialForm.MatchString(serial) {
		return nil, api.Refuse(api.Refusal_INVALID, "%q is not a certificate's serial number, which is hexadecimal", request.Serial)
	}
	return callOf(ctx).change(ctx, "revoke", request.Key, &api.Command{Op: &api.Command_Revoke{Revoke: &api.Revoke{Serial: serial}}})
}

func (s clientService) AddServer(ctx context.Context, request *api.ServerRequest) (*api.Done, error) {
	return &api.Done{}, s.node.Add(ctx, request.Address)
}

func (s clientService) RemoveServer(ctx context.Context, request *api.ServerRequest) (*api.Done, error) {
	err := s.node.Remove(ctx, request.Address)
	if api.CodeOf(err) != api.Refusal_NO_LEADER || request.Address != s.config.Settings.Address {
		return &api.Done{}, err
	}
	// A leader that is asked to go has handed over, and now asks its successor.
	c := &call{caller: callOf(ctx).caller, route: forMembers}
	select {
	case <-callOf(ctx).ctx.Done():
	case <-ctx.Done():
	}
	if s.findRoute(ctx, c) != nil || c.forwardTo == "" {
		return nil, err
	}
	_, err = s.forwardCall(ctx, c, api.JobTracker_RemoveServer_FullMethodName, request)
	return &api.Done{}, err
}

func (s clientService) TransferLeadership(ctx context.Context, request *api.ServerRequest) (*api.Done, error) {
	return &api.Done{}, s.node.Transfer(ctx, request.Address)
}

func (s clientService) Backup(_ *api.BackupRequest, stream api.JobTracker_BackupServer) error {
	chunks := bufio.NewWriterSize(chunkWriter{stream}, api.ChunkBytes)
	if err := s.node.Backup(stream.Context(), chunks); err != nil {
		return err
	}
	return chunks.Flush()
}

type chunkWriter struct{ stream api.JobTracker_BackupServer }

func (w chunkWriter) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, api.ChunkBytes) {
		if err := w.stream.Send(&api.Chunk{Data: chunk}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
