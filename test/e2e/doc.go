// Package e2e drives the command line and the client against real processes, as a user would.
package e2e
