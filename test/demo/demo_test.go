package main

import (
	"testing"

	"github.com/jobtracker/jobtracker/test/testbed"
)

func TestWordCountThroughALeaderKill(t *testing.T) {
	binary, err := testbed.Binary()
	if err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), t.Output(), binary, 4<<20); err != nil {
		t.Fatal(err)
	}
}
