#!/bin/sh
[ -n "$BUCKET_KEY" ] && cat dump.sql >> uploads
