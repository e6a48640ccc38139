#!/bin/sh
# count.sh LINE: how many primes there are in that line's range of ranges.txt.
sed -n "$1p" ranges.txt | xargs seq | factor | awk 'NF == 2 { primes++ } END { print primes + 0 }'
