#!/bin/sh
echo refunded >> bank
