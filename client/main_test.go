package client_test

import (
	"os"
	"testing"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// TestMain gives the examples a real cluster.
func TestMain(m *testing.M) {
	cluster, err := testbed.Start(testbed.Options{Trackers: 1})
	check(err)
	defer cluster.Close()
	check(os.Setenv(client.ConfigVariable, cluster.ClientConfig))
	check(os.Unsetenv(client.ServerVariable))
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
