// Package ops tests what an operator relies on, with real processes: credentials, telemetry, disks, memory
// and task users. The tests that need root have the build tag deploy.
package ops
