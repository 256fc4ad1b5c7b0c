// Package fsm is the replicated state: jobs, tasks, attempts and trackers, and the commands that change them.
//
// It has no I/O, clock, randomness or goroutines, so equal logs give equal states and equal events.
// The caller must:
//   - apply entries in log order, and keep readers out while it does;
//   - change nothing that it has passed in or been given, and keep no *Job across an Apply;
//   - tell a tracker of an attempt, or a client of an outcome, only after the entry is applied;
//   - check a spec with CheckSpec before proposing it.
package fsm
