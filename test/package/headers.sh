#!/bin/bash
# usage: headers.sh LANGUAGE COMPILER...
# Each public header compiles alone, and may be included twice.
set -euo pipefail
language=$1
shift
include=$(realpath "$(dirname "$0")/../../include")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for path in "$include"/devbuf/*; do
  header=devbuf/${path##*/}
  if [[ $language == c && $header == *.hpp ]]; then continue; fi
  echo "$header"
  printf '#include <%s>\n' "$header" "$header" >"alone.$language"
  "$@" -I"$include" "alone.$language"
done
