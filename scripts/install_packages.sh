#!/usr/bin/env bash
# Installs those Debian packages of requirements/NAME.txt that are missing. NAME is the argument, or else `debian`.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "Not a Debian system: install the equivalents of scripts/requirements/${1:-debian}.txt yourself." >&2
  exit 0
fi

missing=()
while read -r package; do
  dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done <"$(dirname "$0")/requirements/${1:-debian}.txt"
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
