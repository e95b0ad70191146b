# How .ci/run and scripts/services install programs: into a cache folder outside the tree, or from Debian.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tarn-ci

# conda PACKAGE... prints the bin folder of an environment with those packages.
conda() {
  local dir
  dir=$cache/conda-$(cksum <<<"$*" | cut -d' ' -f1)
  create() { rm -rf "$dir" && micromamba create -y -p "$dir" -c conda-forge "$@" && touch "$dir/complete"; }
  # A download sometimes arrives cut short.
  { [ -e "$dir/complete" ] || create "$@" || create "$@"; } >&2 && echo "$dir/bin"
}

debian() {
  local root=()
  [ "$(id -u)" = 0 ] || root=(sudo)
  "${root[@]}" apt-get update -q >&2
  "${root[@]}" apt-get install -q -y --no-install-recommends "$@" >&2
}

# node_modules ARG... is npm install without what a package may run or add by itself.
node_modules() { npm install --omit=optional --ignore-scripts --no-audit --no-fund "$@" >&2; }
