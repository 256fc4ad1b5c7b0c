// Package attempt runs one attempt of any kind: setup, map, reduce, an array's command, cleanup, commit or abort.
//
// The tracker makes a [Job] for each job that it is granted, and calls [Job.Run] for each assignment. Run composes
// the storage layer, the shuffle and the user's programs, and always returns a result. It reports success only
// after the program has exited with 0, all input has been read without error, and the output is drained and synced.
package attempt
