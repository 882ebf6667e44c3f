#!/bin/sh
[ "$1" = --mirror ]
