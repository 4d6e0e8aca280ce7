#!/bin/sh
# Takes the machine's rank, a port and a folder of checkpoints.
MACHINES=2
torchrun --nnodes $MACHINES --node_rank="$1" \
    --master_addr=127.0.0.1 --master_port="$2" job.py "$3"
