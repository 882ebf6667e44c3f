#!/bin/sh
cat >> pages
