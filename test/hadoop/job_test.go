package hadoop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	jar = "hadoop jar /nowhere/hadoop-streaming.jar "

	stamp = `\d\d/\d\d/\d\d \d\d:\d\d:\d\d `
	job   = stamp + `INFO mapreduce\.Job: `
	// A line with no stamp would be taken for more of the message before it.
	asides   = `(?:` + stamp + `WARN \S+: .*\n|` + job + ` map \d+% reduce \d+%.*\n)*`
	running  = asides + job + `Running job: job_\d+_\d{4}\n` + asides
	counters = job + `Counters: \d+\n(?:\t\S.*\n(?:\t\t.+=\d+\n)+)*`
	success  = running + job + ` map 100% reduce \d+%\n` + job + `Job job_\S+ completed successfully\n` + counters
	output   = stamp + `INFO streaming\.StreamJob: Output directory: \S+\n`
	failure  = stamp + `ERROR streaming\.StreamJob: .*\nStreaming Command Failed!\n`
)

func TestAStepWithSortedValuesRidesOutALeaderKill(t *testing.T) {
	u := newUser(t)
	cluster := testbed.ForTest(t, testbed.Options{Trackers: 1})
	settings, err := os.ReadFile(cluster.ClientConfig)
	u.must(err)
	u.write("client.yaml", fmt.Sprintf("%shdfs_root: %s\n", settings, u.root))
	u.env = []string{"JOBTRACKER_CONFIG=client.yaml"}

	u.write("in/a.txt", "b\t2\na\t9\nb\t1\na\t3\n")
	// The mapper fetches a file by the hadoop command, as one of mapper_raw does.
	u.write("wd/wrapper.sh", fmt.Sprintf(`%s/hadoop fs -copyToLocal hdfs:///in/a.txt ./fetched
touch %s/started
until [ -e %[2]s/go ]; do sleep 0.01; done
echo 'reporter:counter:my group,maps seen,1' >&2
cat
`, u.bin, u.dir))
	u.quietly("hadoop fs -put in wd hdfs:///")
	ended := make(chan struct{})
	killed := make(chan error, 1)
	go func() { killed <- killLeaderInMidStep(u, cluster, ended) }()
	defer close(ended)
	u.expect(0, "", success+`\tmy group\n\t\tmaps seen=2\n`+output,
		jar+"-files hdfs:///wd/wrapper.sh#setup-wrapper.sh -D mapreduce.job.reduces=2 -D mapreduce.partition.keypartitioner.options=-k1,1 "+
			"-D stream.num.map.output.key.fields=2 -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner "+
			"-input hdfs:///in/a.txt -output hdfs:///step-output/0000 -combiner cat -reducer cat -mapper", "/bin/sh -ex setup-wrapper.sh")
	u.must(<-killed)
	u.expect(0, "b\t1\t\nb\t2\t\na\t3\t\na\t9\t\n", "", "hadoop fs -cat hdfs:///step-output/0000/part-*")

	list := u.run("mapred job -list all")
	id := regexp.MustCompile(`job_\d+_\d+`).FindString(list.Stdout)
	u.expect(0, "2\n", "", "hadoop job -counter", id, "my group", "maps seen")
}

func killLeaderInMidStep(u *user, cluster *testbed.Cluster, ended <-chan struct{}) error {
	for {
		if _, err := os.Stat(filepath.Join(u.dir, "started")); err == nil {
			break
		}
		select {
		case <-ended:
			return nil
		case <-time.After(5 * time.Millisecond):
		}
	}
	leader, err := cluster.Leader(u.Context())
	if err != nil {
		return err
	}
	leader.Kill()
	return os.WriteFile(filepath.Join(u.dir, "go"), nil, 0o600)
}

func TestAMapOnlyStepRunsWithNoCluster(t *testing.T) {
	u := newUser(t)
	u.write("in", "a\tb\n")
	line := "mapred streaming -D mapreduce.job.reduces=0 -input in -output hdfs:///out -mapper cat"
	u.expect(0, "", success+output, line)
	u.expect(0, "a\tb\n", "", "hadoop fs -cat hdfs:///out/part-*")
	u.expect(4, "", `(?s)`+running+`.*already exists.*`+failure, line)
	u.expect(1, "", stamp+`ERROR \S+ .*-bogus(?s:.*)\nStreaming Command Failed!\n`, jar+"-bogus")
}

func TestAnEmbeddedTasksStderrIsQuoted(t *testing.T) {
	u := newUser(t)
	u.write("in", "a\n")
	quoted := stamp + `INFO jobtracker\.Client: The stderr of attempt_\S+:\n    \| Counters: 9\n`
	u.expect(0, "", running+quoted+`(?s:.*)`+output, jar+"-D mapreduce.job.maps=1 -input in -output out -mapper", "sh -c 'echo Counters: 9 >&2'")
}

func TestAFailedAttemptIsFollowedByItsCause(t *testing.T) {
	u := newUser(t)
	u.write("in", "a\n")
	u.write("raise.sh", `printf 'Traceback\n\033[31mValueError: no\n' >&2; exit 1`)
	attempt := job + `Task Id : attempt_\d+_\d{4}_m_000000_\d, Status : FAILED\n(?: .*\n)+ .*␛\[31mValueError: no\n` + asides
	u.expect(1, "", running+`(?:`+attempt+`){2}`+job+`Job job_\S+ failed with state FAILED due to:\n(?: .*\n)+`+counters+failure,
		jar+"-files raise.sh -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=2 -input in -output out -mapper", "sh raise.sh")
}
