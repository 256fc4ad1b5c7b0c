// Package streaming tests Hadoop Streaming jobs through real processes.
//
// Each folder under testdata is a case: args.json holds the arguments, case.json how to judge the run, and expected/
// the part files. Those under same/ were recorded from Hadoop 1.2.1; those under better/ are where we differ on purpose.
package streaming
