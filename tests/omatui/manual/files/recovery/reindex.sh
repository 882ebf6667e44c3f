#!/bin/sh
touch indexed
