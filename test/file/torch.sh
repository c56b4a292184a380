#!/bin/sh
# usage: torch.sh EXAMPLE BRIDGE
set -eu
python3 -c 'import torch' || exit 77
exec python3 "$1" "$(realpath "$2")" cpu
