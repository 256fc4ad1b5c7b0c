#!/bin/sh
# Every task of a chaos run. It notes its start, takes a moment, and then does the work that $1 names.
attempt=${JOBTRACKER_ATTEMPT:-$mapreduce_task_attempt_id}
echo "$attempt" >> "$RUNS"
case $STRAGGLER$attempt in
yes*_m_000005_0) sleep 3 ;;
*) sleep 0.1 ;;
esac
case $1 in
words) exec tr ' ' '\n' ;;
count) exec uniq -c ;;
capitals) exec tr a-z A-Z ;;
scatter) exec awk -v seed=$$ 'BEGIN { srand(seed) } { print int(rand() * 1000) "\t" $0 }' ;;
gather) exec cut -f 2 ;;
numbers) exec seq "$2" 2000 ;;
esac
