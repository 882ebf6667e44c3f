#!/bin/sh
# Copies the build into the bucket named by $1. Exit 1 means that nothing was sent.
set -eu
echo "connecting to bucket $1"
if [ ! -d "out/buckets/$1" ]; then
    echo "no such bucket: $1" >&2
    exit 1
fi
for percent in 20 40 60 80 100; do
    echo "uploading app.txt  $percent%"
    sleep 0.4
done
cp out/app.txt "out/buckets/$1/"
echo "published"
