#!/bin/sh
grep -q "$1" bank || exit 10
