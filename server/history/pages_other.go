//go:build !linux

package history

import "go.etcd.io/bbolt"

func releasePages(*bbolt.DB) {}
