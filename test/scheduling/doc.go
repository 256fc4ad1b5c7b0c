// Package scheduling tests queues, resources and backups on real processes, through the command line.
package scheduling
