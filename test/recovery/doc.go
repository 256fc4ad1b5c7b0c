// Package recovery holds tests that stage one fault each on real processes, and follow the steps of docs/operations.md.
package recovery
