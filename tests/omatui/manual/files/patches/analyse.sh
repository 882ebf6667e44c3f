#!/bin/sh
echo analysed
