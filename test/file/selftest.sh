#!/bin/sh
# usage: selftest.sh COMMAND DEVICE
# Skips a vendor that has no GPU here. One that is present must pass.
set -eu
devices=$("$1" devices)
case $devices in
"$2"* | *"
$2"*) exec "$1" selftest --device "$2" ;;
*) exit 77 ;;
esac
