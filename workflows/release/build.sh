#!/bin/sh
# Stands in for a real build, and counts how often it runs.
set -eu
mkdir -p out/buckets/releases
echo "compiling app $VERSION"
sleep 0.3
echo "app $VERSION" > out/app.txt
echo "built $VERSION" >> out/builds.log
echo "wrote out/app.txt"
