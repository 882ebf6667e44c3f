#!/bin/sh
[ -e indexed ]
