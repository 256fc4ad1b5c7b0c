package tracker

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/must"
)

// gate returns a command that waits until open is called.
func gate(t *testing.T) (wait string, open func()) {
	path := filepath.Join(t.TempDir(), "gate")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return "cat " + path, func() { must.Get(os.OpenFile(path, os.O_WRONLY, 0)).Close() }
}

func stopped(t *testing.T, tracker *Tracker) error {
	select {
	case <-tracker.Done():
	case <-time.After(patience):
		t.Fatal("the tracker did not stop")
	}
	return tracker.Err()
}

func TestWorkOutlastsAFrozenLeaderAndADeadOne(t *testing.T) {
	s := newStage(t)
	s.start(s.config())
	wait, open := gate(t)
	frozen := s.accept().welcome()
	id := frozen.launch(1, wait+"; echo done")
	frozen.await(func(r *api.Report) bool { return len(r.Progress) == 1 })

	s.elect(1, 2)
	second := s.accept()
	if hello := second.first.Hello; len(hello.Running) != 1 || hello.Stream != 2 || hello.Term != 1 || hello.ClusterId != "c" {
		t.Fatalf("the second leader was told %v", hello)
	}
	open()
	second.welcome().result()

	s.elect(0, 3)
	s.servers[1].Stop()
	if held := s.accept().first.Results; len(held) != 1 || held[0].Attempt.Key() != id.Key() || string(held[0].Stdout) != "done\n" {
		t.Fatalf("the third leader was told %v", held)
	}
}

func TestStaleLeaderLosesItsStream(t *testing.T) {
	s := newStage(t)
	s.elect(0, 5)
	s.start(s.config())
	first := s.accept().welcome()
	if err := first.Send(&api.Orders{Term: 4}); err != nil {
		t.Fatal(err)
	}
	if term := s.accept().first.Hello.Term; term != 5 {
		t.Errorf("the tracker remembers term %d", term)
	}
}

func TestGoodbyeReportsNoKilledAttempt(t *testing.T) {
	s := newStage(t)
	config := s.config()
	tracker, stream := s.start(config), s.accept().welcome()
	stream.launch(1, "sleep 300")
	stream.await(func(r *api.Report) bool { return len(r.Progress) == 1 })
	go tracker.Close()
	if last := stream.await(func(r *api.Report) bool { return r.Goodbye || len(r.Results) > 0 }); len(last.Results) > 0 {
		t.Errorf("got %v: an attempt that may run only once would run again", last.Results)
	}
	stream.end <- nil
	if err := stopped(t, tracker); err != nil {
		t.Fatal(err)
	}

	s.start(config)
	before, after := stream.first.Hello.Info, s.accept().first.Hello.Info
	if after.FolderId != before.FolderId || after.Incarnation != before.Incarnation+1 {
		t.Errorf("%v came back as %v", before, after)
	}
}

func TestOnlyFinalRefusalsStopTheTracker(t *testing.T) {
	s := newStage(t)
	tracker := s.start(s.config())
	s.accept().end <- api.Refuse(api.Refusal_TRY_LATER, "later")
	s.accept().welcome().end <- status.Error(codes.Unauthenticated, "revoked, but perhaps renewed")
	s.accept().end <- api.Refuse(api.Refusal_NAME_TAKEN, "taken")
	if err := stopped(t, tracker); api.CodeOf(err) != api.Refusal_NAME_TAKEN {
		t.Errorf("got %v, want NAME_TAKEN", err)
	}

	foreign := s.config()
	foreign.Settings.Credentials = must.Get(config.NewCluster(foreign.Settings.Servers)).Tracker.Credentials
	if err := stopped(t, s.start(foreign)); !errors.Is(err, auth.ErrForeign) {
		t.Errorf("got %v, want ErrForeign", err)
	}
}

func TestBadSettingsAreRefusedAtStart(t *testing.T) {
	s := newStage(t)
	inUse, occupied := s.config(), t.TempDir()
	running := s.start(inUse)
	if err := os.Mkdir(filepath.Join(occupied, workFolder), 0o700); err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Config){
		"in use by another process": func(c *Config) { c.DataDir = inUse.DataDir },
		"address already in use":    func(c *Config) { c.Settings.Listen = running.Address() },
		`already holds "work"`:      func(c *Config) { c.DataDir = occupied },
		"bad tracker name":          func(c *Config) { c.Settings.Name = "a\nb" },
		"slots":                     func(c *Config) { c.Settings.Slots = -1 },
		"task_user":                 func(c *Config) { c.Settings.TaskUser = "no-such-user" },
		"holds a comma":             func(c *Config) { c.Settings.Resources = map[string][]string{"gpu": {"0,1"}} },
		"share the variable":        func(c *Config) { c.Settings.Resources = map[string][]string{"a-b": nil, "a.b": nil} },
		"need the role tracker":     func(c *Config) { c.Settings.Credentials = s.cluster.Client.Credentials },
	} {
		config := s.config()
		change(&config)
		if _, err := Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(filepath.Join(occupied, workFolder)); err != nil {
		t.Errorf("someone's folder is gone: %v", err)
	}
}

func TestAdvertisedAddress(t *testing.T) {
	for _, c := range []struct{ advertise, listening, want string }{
		{"", "10.0.0.1", "10.0.0.1:7"},
		{"", "::", "machine:7"},
		{"name", "::", "name:7"},
		{"name:8", "10.0.0.1", "name:8"},
		{"fd00::1", "::", "[fd00::1]:7"},
		{"0.0.0.0", "::", ""},
	} {
		got, _ := advertised(config.Tracker{Advertise: c.advertise}, &net.TCPAddr{IP: net.ParseIP(c.listening), Port: 7}, "machine")
		if got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestTaskEnvironment(t *testing.T) {
	t.Setenv("JOBTRACKER_CONFIG", "secret")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("PLAIN", "inherited")
	s := newStage(t)
	config := s.config()
	config.Settings.Resources = map[string][]string{"gpu": {"3", "5", "7"}, "fpga-card": {"x"}}
	s.start(config)
	stream := s.accept().welcome()
	stream.launch(1, `echo "$JOBTRACKER_CONFIG$AWS_SECRET_ACCESS_KEY|$PLAIN|$JOBTRACKER_RESOURCE_GPU|$CUDA_VISIBLE_DEVICES|${JOBTRACKER_RESOURCE_FPGA_CARD-unset}"`,
		func(g *api.JobGrant) {
			g.Spec.Map = &api.TaskPolicy{Resources: &api.Resources{Named: map[string]uint32{"gpu": 2}}}
		})
	if got, want := stream.result(), "|inherited|3,5|3,5|\n"; string(got.Stdout) != want {
		t.Errorf("got %v, want %q", got, want)
	}
}

func TestLogsAreForServersAlone(t *testing.T) {
	s := newStage(t)
	tracker, stream := s.start(s.config()), s.accept().welcome()
	id := stream.launch(1, "echo private >&2")
	stream.result()
	read := func(creds auth.Credentials) (string, error) {
		conn := must.Get(must.Get(auth.NewHolder(creds)).Dial(tracker.Address(), auth.RoleTracker))
		defer conn.Close()
		log, err := api.NewTaskTrackerClient(conn).ReadLog(t.Context(), &api.ReadLogRequest{JobUid: "uid", Attempt: id})
		if err != nil {
			return "", err
		}
		piece, err := log.Recv()
		return string(piece.GetData()), err
	}
	server := must.Get(s.cluster.Authority.Issue(auth.RoleServer, "another", auth.DefaultValidity))
	if got, err := read(server); got != "private\n" {
		t.Errorf("a server read %q: %v", got, err)
	}
	stream.order(&api.Orders{Revocations: &api.Revocations{Serials: []string{must.Get(server.Identity()).Serial}}})
	stream.launch(2, "true")
	stream.result()
	for name, creds := range map[string]auth.Credentials{
		"a revoked server": server, "a tracker": s.cluster.Tracker.Credentials, "an admin": s.cluster.Client.Credentials,
	} {
		if got, err := read(creds); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("%s read %q: %v", name, got, err)
		}
	}
}

func TestNearlyFullDiskTakesNoWork(t *testing.T) {
	s := newStage(t)
	config := s.config()
	config.Settings.MinFreeDisk = 1 << 60
	s.start(config)
	stream := s.accept().welcome()
	if unfit := stream.first.Fitness.GetUnfit(); !strings.Contains(unfit, "nearly full") {
		t.Errorf("the tracker says %q", unfit)
	}
	stream.launch(1, "true")
	if got := stream.result(); got.Outcome != api.Outcome_OUTCOME_RECALLED {
		t.Errorf("got %v, want it handed back", got)
	}
}

// A setup that ends after its job's abort has come and gone is known only to its tracker.
func TestALateSetupLeavesNoStagingRoot(t *testing.T) {
	for name, c := range map[string]struct {
		news *api.Orders
		left int
	}{
		"the job is over":          {&api.Orders{Purges: []uint64{1}}, 0},
		"the cluster was restored": {&api.Orders{Welcome: &api.Welcome{ClusterId: "restored"}}, 1}, // There the job may go on.
	} {
		s, parent := newStage(t), t.TempDir()
		tracker, stream := s.start(s.config()), s.accept().welcome()
		stream.order(&api.Orders{
			Jobs: []*api.JobGrant{{Id: &api.JobID{Seq: 1}, Uid: "uid", Admin: true, Spec: &api.JobSpec{
				Output: filepath.Join(parent, "out"), Work: &api.JobSpec_Array{Array: &api.Array{Count: 1}},
			}}},
			Launches: []*api.Assignment{{Attempt: &api.AttemptID{Job: 1, Kind: api.TaskKind_SETUP, Number: 3}}},
		})
		if result := stream.result(); len(must.Get(os.ReadDir(parent))) != 1 {
			t.Fatalf("setup made no root: %v", result)
		}
		stream.order(c.news)
		stream.launch(2, "true")
		stream.result()
		s.servers[0].Stop()
		must.OK(t, tracker.Close())
		if left := must.Get(os.ReadDir(parent)); len(left) != c.left {
			t.Errorf("%s, and %v is left", name, left)
		}
	}
}
