// Package browser tests the dashboard in Chromium, which must be on the PATH.
//
//	go test -tags browser ./test/browser [-shots DIR]
package browser
