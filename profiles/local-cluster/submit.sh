#!/bin/sh
# Start a job script in the background and print its id, as sbatch or qsub would.
sh "$1" >/dev/null 2>&1 &
echo $!
