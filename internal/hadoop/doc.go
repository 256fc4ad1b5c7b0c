// Package hadoop is what tools such as mrjob expect of a hadoop command: its file system shell, and its log lines.
package hadoop
