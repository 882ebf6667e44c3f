#!/bin/sh
echo "$1" >> charges
