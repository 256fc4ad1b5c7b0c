package e2e

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// issue returns a user who is no admin.
func (u *user) issue(name string) *user {
	u.Helper()
	u.ok("credentials", "issue", name)
	return &user{T: u.T, dir: u.dir, config: u.path(name + ".yaml")}
}

func TestAJobIsItsOwners(t *testing.T) {
	admin := onShared(t)
	alice, bob := admin.issue("alice"), admin.issue("bob")
	const secret = "hunter2"
	alice.write("items", secret+"-1\n"+secret+"-2\n")
	id := alice.detach(script("--name payroll --items items --keep-going --env KEY="+secret,
		`echo $KEY; echo $KEY >&2; echo reporter:status:$KEY >&2; [ $JOBTRACKER_INDEX = 1 ] && sleep 100 # `+secret)...)
	alice.await("a failed task and a running one", func() bool {
		tasks := alice.status(id).Maps
		return tasks.Failed == 1 && tasks.Running == 1
	})
	running := attemptOf(id, 1, 0)
	for _, server := range shared.Servers {
		for _, command := range []string{
			"kill " + id, "set-priority " + id + " low", "kill-task " + running, "fail-task " + running,
			"logs " + id, "logs " + running, "logs --stdout " + id, "config " + id, "retry " + id,
		} {
			bob.equal(bob.exits(1, words("--server "+server.Address+" job "+command), `belongs to "?alice`).Stdout, "")
		}
	}
	status := alice.status(id)
	alice.equal(status.User+" "+status.State+" "+status.Priority, "alice RUNNING NORMAL")
	alice.matches(alice.ok("job", "logs", id), secret)
	admin.matches(admin.ok("job", "logs", id), secret)

	seen := bob.ok("job", "status", id, "--json")
	admin.ok("job", "kill", id)
	seen += bob.exits(1, words("job wait --stdout --json", id)).String()
	for _, command := range []string{"status", "history", "attempts", "list --search"} {
		seen += bob.ok(words("job "+command, id)...) + bob.ok(words("--json job "+command, id)...)
	}
	if strings.Contains(seen, secret) {
		t.Errorf("another user saw the job's secret:\n%s", seen)
	}
}

// wire calls one server with no client in between: no search for the leader, and no retry.
type wire struct {
	*user
	conn *grpc.ClientConn
}

func (u *user) dial(credentials auth.Credentials, server *testbed.Node) wire {
	u.Helper()
	holder, err := auth.NewHolder(credentials)
	u.must(err)
	conn, err := holder.Dial(server.Address, auth.RoleServer)
	u.must(err)
	u.Cleanup(func() { conn.Close() })
	return wire{u, conn}
}

func (u *user) credentials() auth.Credentials {
	settings, err := config.LoadClient(u.config)
	u.must(err)
	return settings.Credentials
}

// call reads a method's answers to their end, and returns the server that gave them, if that was another.
func (w wire) call(method string, request proto.Message) (leader string, err error) {
	stream, err := w.conn.NewStream(w.Context(), &grpc.StreamDesc{ServerStreams: true}, "/"+api.JobTracker_ServiceDesc.ServiceName+"/"+method)
	w.must(err)
	_, _ = stream.SendMsg(request), stream.CloseSend() // A failure's cause comes with the first answer.
	for err == nil {
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	header, _ := stream.Header()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.Join(header.Get(api.LeaderHeader), ""), err
}

// relayedMethods are all but FindLeader, which each server answers by itself.
func relayedMethods() (names []string) {
	for _, method := range api.JobTracker_ServiceDesc.Methods {
		names = append(names, method.MethodName)
	}
	for _, method := range api.JobTracker_ServiceDesc.Streams {
		names = append(names, method.StreamName)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "FindLeader" })
}

func TestEachRoleKeepsToItsCalls(t *testing.T) {
	admin := onShared(t)
	tracker, err := config.LoadTracker(filepath.Join(shared.Dir, config.TrackerFile))
	admin.must(err)
	forAdmins := words("SetQueue DeleteQueue DrainTracker RevokeCredential AddServer RemoveServer TransferLeadership Backup")
	carol := admin.issue("carol").credentials()
	for _, server := range shared.Servers {
		asTracker, asUser := admin.dial(tracker.Credentials, server), admin.dial(carol, server)
		for _, method := range relayedMethods() {
			var request proto.Message = &emptypb.Empty{}
			if method == "SubmitJob" {
				request = &api.SubmitJobRequest{Spec: client.Command("true").Spec}
			}
			if _, err := asTracker.call(method, request); api.CodeOf(err) != api.Refusal_FORBIDDEN {
				t.Errorf("%s by a tracker gave %v", method, err)
			}
			if _, err := asUser.call(method, request); (api.CodeOf(err) == api.Refusal_FORBIDDEN) != slices.Contains(forAdmins, method) {
				t.Errorf("%s by a user gave %v", method, err)
			}
		}
	}
}

func TestAFollowerForwardsEveryCall(t *testing.T) {
	t.Parallel()
	// A long time-out, since a needless election would rightly fail a call that is not repeated.
	cluster := testbed.ForTest(t, testbed.Options{Trackers: 1, ServerSettings: "election_timeout: 2s"})
	u := newUser(t, cluster)
	id, err := api.ParseJobID(u.detach(script("", `echo >> "$HERE/began"; sleep 100`)...))
	u.must(err)
	u.awaitLines("began", 1)
	leader, err := cluster.Leader(t.Context())
	u.must(err)
	follower, attempt := cluster.Follower(leader), &api.AttemptID{Job: id.Seq}
	wire, left := u.dial(u.credentials(), follower), relayedMethods()
	stranger, err := cluster.NewNode("never started")
	u.must(err)
	for _, c := range []struct {
		method  string
		request proto.Message
		refused bool
	}{
		{method: "GetCluster"},
		{method: "ListJobs"},
		{method: "MissingChunks"},
		{method: "Backup"},
		{method: "PutChunks", request: &api.PutChunksRequest{Chunks: [][]byte{{1}}}},
		{method: "SubmitJob", request: &api.SubmitJobRequest{Spec: client.Command("true").Spec}},
		{method: "GetJob", request: &api.GetJobRequest{Id: id}},
		{method: "GetHistory", request: &api.GetHistoryRequest{Id: id}},
		{method: "GetLog", request: &api.GetLogRequest{Job: id, Attempt: attempt}},
		{method: "SetJobPriority", request: &api.SetJobPriorityRequest{Id: id, Priority: api.Priority_LOW}},
		{method: "KillAttempt", request: &api.KillAttemptRequest{Job: id, Attempt: attempt}},
		{method: "KillJob", request: &api.KillJobRequest{Id: id}},
		{method: "WatchJob", request: &api.WatchJobRequest{Id: id}},
		{method: "SetQueue", request: &api.SetQueueRequest{Queue: &api.Queue{Name: "q"}}},
		{method: "DeleteQueue", request: &api.DeleteQueueRequest{Name: "q"}},
		{method: "DrainTracker", request: &api.DrainTrackerRequest{Name: "tracker-1", Draining: true}},
		{method: "RevokeCredential", request: &api.RevokeCredentialRequest{Serial: "abc"}},
		{method: "AddServer", request: &api.ServerRequest{Address: stranger.Address}, refused: true},
		{method: "RemoveServer", request: &api.ServerRequest{Address: stranger.Address}, refused: true},
		{method: "TransferLeadership", request: &api.ServerRequest{Address: follower.Address}},
	} {
		answerer, err := wire.call(c.method, cmp.Or[proto.Message](c.request, &emptypb.Empty{}))
		if answerer != leader.Address || (err != nil) != c.refused {
			t.Errorf("%s was answered by %q, with the error %v; the leader is %s", c.method, answerer, err, leader.Address)
		}
		left = slices.DeleteFunc(left, func(method string) bool { return method == c.method })
	}
	u.equal(strings.Join(left, " "), "")
	status := u.status(id.Name())
	u.equal(status.State+" "+status.Priority, "KILLED LOW")
}
