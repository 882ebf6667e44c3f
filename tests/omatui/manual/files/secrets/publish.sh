#!/bin/sh
[ -n "$TOKEN" ] && [ -n "$KEY" ]
