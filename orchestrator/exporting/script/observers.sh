# -- Records a step's connections.

# The observers are small libraries that record a step's connections. They are built here, or else in the cell.
build_observers() {
  for each_name in $observer_names; do
    cp "$source_folder/$each_name.c" "$injected" && : >"$injected/$each_name.so.log"
    cc $observer_flags -o "$injected/$each_name.so" <"$injected/$each_name.c" >/dev/null 2>&1 || :
  done
  chmod -R a+rX "$injected"
  chmod a+w "$injected"/*.so.log
}

# Sets preload, to nothing where they do not load.
load_observers() {
  preload=$(docker exec -u 0 "$container" /bin/sh -c '
    loads() {
      [ -z "$(CUDAMATRIX_OBSERVER_TEST=1 LD_PRELOAD="$all $1.so" /bin/sh -c : 2>&1)" ] && [ -s "$1.so.log" ]
    }
    all=libdl.so.2
    [ -z "$(LD_PRELOAD=$all /bin/sh -c : 2>&1)" ] || all=
    for name in $3; do
      for compiler in "${CC:-cc}" gcc clang; do
        loads "$1/$name" || $compiler $2 -o "$1/$name.so" <"$1/$name.c" >&2
      done
      loads "$1/$name" || exit
      all="${all:+$all }$1/$name.so"
    done
    echo "$all"' sh "$injected_folder" "$observer_flags" "$observer_names" 2>/dev/null) || preload=
}

# Prints "used" if the step turned to a server that the cell did not start, and then any that it never got through to.
network_use() {
  read_in_cell "$injected_folder/network.so.log" | awk '
    $1 == "step" { split("", used); split("", failed) }
    $1 == "listen" { own[$NF] }
    $1 == "connect" { used[$3] }
    $1 == "ended" { if ($2 == 0) delete failed[$4]; else failed[$4] = $3 ":" $4 }
    $1 == "unresolved" && $2 ~ /\./ { used[$2]; failed[$2] = $2 }
    $1 == "resolved" { delete failed[$2] }
    END {
      for (key in used) if (!(key in own)) word = "used"
      for (key in failed) if (!(key in own)) server = " " failed[key]
      print word server
    }'
}

read_in_cell() {
  docker exec "$container" /bin/sh -c \
    'for file; do while read -r line; do echo "$line"; done <"$file"; done 2>/dev/null; exit 0' sh "$@"
}
