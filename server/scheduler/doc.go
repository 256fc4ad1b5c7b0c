// Package scheduler decides what runs where: shares, placement, preemption and backups.
//
// It has no I/O, clock, randomness or goroutines, so equal calls give equal plans. All that it holds is
// derived from the state and from reports, and a new leader starts afresh. The caller must:
//   - call Observe after each applied entry, with the state already changed;
//   - call Plan only when no entry is in flight, on each change and on a steady tick;
//   - keep calls from overlapping. The views change nothing, and may overlap each other.
//
// Jobs whose tasks ask for the same resources and labels form a class. A class ranks the trackers that
// could meet its request, and its waiting queues, users and jobs, in heaps:
//
//	class -+- seats: tracker, tracker, ...           most room first
//	       +- queue -- user -- job, job, ...         furthest below its share first
//
// So a decision costs a few heap steps for each class, however many tasks, jobs and trackers there are.
package scheduler
