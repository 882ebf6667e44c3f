#!/bin/sh
[ -n "$TOKEN" ] && echo trained
