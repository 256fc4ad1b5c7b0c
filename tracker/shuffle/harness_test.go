package shuffle

import (
	"bytes"
	"context"
	"net"
	"os"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

const testJob = 7

type record struct{ key, value string }

// node is a store, served on loopback.
type node struct {
	*Store
	source *api.Source
	server *grpc.Server
	refuse error
}

func startNode(t testing.TB, name string) *node {
	n := &node{server: grpc.NewServer(ServerOptions()...)}
	store, err := Open(Config{
		Dir: t.TempDir(), Name: name,
		Authorize: func(context.Context) error { return n.refuse },
		Dial: func(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
			return grpc.NewClient("passthrough:///"+address, append(options, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
		},
	})
	must.OK(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	store.Register(n.server)
	go func() { _ = n.server.Serve(listener) }()
	t.Cleanup(func() {
		n.server.Stop()
		must.OK(t, store.Close())
	})
	n.Store, n.source = store, &api.Source{Name: name, Address: listener.Addr().String()}
	return n
}

func (n *node) files(t must.T) []os.DirEntry {
	files, err := os.ReadDir(n.config.Dir)
	must.OK(t, err)
	return files
}

// job runs maps and reduces by hand.
type job struct {
	work     *api.MapReduce
	memory   int64
	combiner Combiner
	winners  api.Winners
	counters api.Counters
}

func newJob(reduces uint32, memory int64) *job {
	return &job{work: &api.MapReduce{Reduces: reduces}, memory: memory}
}

func mapKey(task uint32) api.AttemptKey { return api.AttemptKey{Job: testJob, Task: task, Number: 1} }

func (j *job) collect(t must.T, on *node) *Collector {
	c, err := on.Collect(context.Background(), Task{Attempt: mapKey(uint32(len(j.winners.Tasks))), Work: j.work, MemoryBytes: j.memory}, j.combiner)
	must.OK(t, err)
	return c
}

func (j *job) finish(t must.T, on *node, c *Collector) (digest uint64) {
	t.Helper()
	defer c.Close()
	digest, err := c.Finish()
	must.OK(t, err)
	c.Count(&j.counters)
	j.win(on)
	return digest
}

// win names the next map as one that ran on the node.
func (j *job) win(on *node) {
	w := &j.winners
	w.Sources, w.Trackers = append(w.Sources, uint32(len(w.Tasks))), append(w.Trackers, on.source)
	w.Tasks, w.Numbers = append(w.Tasks, uint32(len(w.Tasks))), append(w.Numbers, 1)
}

func (j *job) runMap(t must.T, on *node, records ...record) (digest uint64) {
	t.Helper()
	c := j.collect(t, on)
	for _, r := range records {
		must.OK(t, c.Add([]byte(r.key), []byte(r.value)))
	}
	return j.finish(t, on, c)
}

func (j *job) fetch(ctx context.Context, on *node, partition uint32) (*Records, error) {
	attempt := api.AttemptKey{Job: testJob, Kind: api.TaskKind_REDUCE, Task: partition}
	return on.Fetch(ctx, Task{Attempt: attempt, Work: j.work, MemoryBytes: j.memory}, []*api.Winners{&j.winners}, nil)
}

func (j *job) reduce(on *node, partition uint32) (string, error) {
	records, err := j.fetch(context.Background(), on, partition)
	if err != nil {
		return "", err
	}
	defer records.Close()
	var text bytes.Buffer
	err = records.WriteText(&text, []byte("=>"))
	records.Count(&j.counters)
	return text.String(), err
}

func textOf(records []record) string {
	var text bytes.Buffer
	for _, r := range records {
		text.WriteString(r.key + "=>" + r.value + "\n")
	}
	return text.String()
}
