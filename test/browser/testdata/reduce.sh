#!/bin/sh
# Its time grows with its input, so that a hot key shows.
awk '{ views[$1]++ } END { for (page in views) print page, views[page]; system("sleep " (0.6 + NR / 12000)) }'
