// Package hadoop tests the binary under the names hadoop and mapred, with the command lines that mrjob 0.7.4
// sends and the forms of output that it parses.
package hadoop
