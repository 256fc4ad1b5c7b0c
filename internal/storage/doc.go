// Package storage reads jobs' inputs and publishes their outputs, on a file
// system or an object store.
//
// It takes URIs in the form that package paths gives them.
// A Store lists inputs into splits and reads them as Lines.
// An Output takes a job from Setup, through a Stage for each attempt, to Commit
// or Abort. Any of those steps may be repeated, or run late by a tracker that
// the cluster has given up on, without harm to a finished output.
package storage
