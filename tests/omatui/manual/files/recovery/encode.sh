#!/bin/sh
[ -e indexed ] || { echo "node 9 is out of range" >&2; exit 1; }
