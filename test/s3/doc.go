// Package s3 tests storage and whole jobs against a real object store, SeaweedFS, which it starts on loopback.
// It needs weed on PATH:
//
//	go test -tags s3 ./test/s3
package s3
