package client_test

import (
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
)

func BenchmarkCalls(b *testing.B) {
	ctx := b.Context()
	c, err := client.New(client.Config{})
	check(err)
	defer c.Close()
	var id *api.JobID
	b.Run("submit and wait", func(b *testing.B) {
		for b.Loop() {
			id, err = c.Submit(ctx, client.Command("true"))
			check(err)
			_, err = c.Wait(ctx, id)
			check(err)
		}
	})
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			_, err = c.Status(ctx, id)
			check(err)
		}
	})
}
