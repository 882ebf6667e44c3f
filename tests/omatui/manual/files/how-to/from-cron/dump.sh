#!/bin/sh
echo rows > dump.sql
