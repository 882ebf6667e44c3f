#!/bin/sh
echo "$2" >> bank
echo "the reply was lost" >&2
exit 1
