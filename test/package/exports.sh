#!/bin/bash
# usage: exports.sh LIBRARY [MODULE...]
# Only devbuf_ symbols are exported, and the library defines all that the headers declare.
set -euo pipefail

exports() { nm --dynamic --defined-only --format=just-symbols "$1" | sort; }

for object; do
  names=$(exports "$object")
  if grep -v '^devbuf_' <<<"$names"; then
    echo "$object exports the names above"
    exit 1
  fi
done

echo "Declared but not exported (<), or exported but not declared (>):"
cat "$(dirname "$0")"/../../include/devbuf/*.h | grep -v '^#' | tr '\n' ' ' |
  grep -oP 'DEVBUF_API [^;(]*\b\Kdevbuf_\w+(?= *[[(;])' | sort -u | diff - <(exports "$1")
