#!/bin/sh
# The first attempt at day 7 fails, and the first at day 20 hangs until a backup beats it.
echo "reporter:counter:Web log,Days read,1" >&2
sleep "1.$(($$ % 5))"
case ${mapreduce_map_input_file##*/}:${mapreduce_task_attempt_id##*_} in
day-07.log:0)
	echo "geo lookup: connection reset by peer" >&2
	exit 1
	;;
day-20.log:0) sleep 600 ;;
esac
sed 's/$/	1/'
