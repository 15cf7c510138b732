# -- Builds the image.

# This machine's settings go in before each stage's first RUN. An ARG stays in the image's history, so it gets a URL
# without its password. The whole URL travels in FTP_PROXY, which Docker passes on and never stores.
build_image() {
  say "building the image"
  extent=$1 declared=MAX_JOBS hidden=
  set -- --build-arg "MAX_JOBS=$compilers"
  for each_setting in $injected_files; do
    declared="$declared ${each_setting%%=*}"
    set -- "$@" --build-arg "$each_setting"
  done
  for each_setting in $injected_names; do
    case $each_setting in PIP_* | CUDAMATRIX_*) ;; *) set -- "$@" --build-arg "$each_setting" && continue ;; esac
    setting=$(value_of "$each_setting")
    public=$(without_passwords "$setting")
    [ "$public" = "$setting" ] || hidden="$hidden $each_setting=$(quoted "$setting")"
    declared="$declared $each_setting"
    set -- "$@" --build-arg "$each_setting=$public"
  done
  if [ -n "$hidden" ]; then
    hidden="export FTP_PROXY=$(quoted "${FTP_PROXY-}") ftp_proxy=$(quoted "${FTP_PROXY-}")$hidden"
    set -- "$@" --build-arg FTP_PROXY --build-arg ftp_proxy
  fi
  if [ "$extent" = whole ] && grep -q "^ARG $target_argument=" Dockerfile; then
    set -- "$@" --build-arg "$target_argument=$target"
  fi

  # The files come from an image, the holder, so that nothing of this host is written beside the Dockerfile.
  holder=cudamatrix/export:files-$(cd "$injected" && find . -type f -exec cksum {} + | sort | cksum | tr -c '0-9' _)
  awk -v declared="$declared" -v holder="$holder" -v folder="$injected_folder" -v hides="${hidden:+yes}" \
    -v packages="$package_images" -v emulated="$emulated" \
    -v stop="$([ "$extent" = whole ] || echo "ARG $target_argument=")" '
    BEGIN { for (n = split(packages, words, /[ =]/); n > 1; n -= 2) image_of[words[n - 1]] = words[n] }
    /^[ \t]*(#|$)/ { print; next }
    { keyword = continued ? "" : toupper($1); continued = /\\[ \t\r]*$/ }
    keyword == "ARG" && stop != "" && index($0, stop) == 1 { exit }
    keyword == "FROM" { has_files = 0 }
    keyword == "FROM" && emulated && $2 !~ /^--platform/ { sub(/[A-Za-z]+/, "& --platform=linux/arm64") }
    keyword == "ADD" && $2 in image_of { $0 = "COPY --from=" image_of[$2] " / " $3 }
    keyword == "RUN" && !has_files++ {
      print "COPY --from=" holder " /injected " folder
      for (n = split(declared, names, " "); n; n--) print "ARG " names[n]
    }
    keyword == "RUN" && hides && !/^[ \t]*[A-Za-z]+[ \t]+\[[ \t]*"/ { sub(/[A-Za-z]+/, "& eval \"$FTP_PROXY\";") }
    { print }' Dockerfile >"$scratch/Dockerfile"
  echo "WORKDIR $work_folder" >>"$scratch/Dockerfile" # Podman would not make one that `run -w` names
  if grep -q "^COPY --from=$holder " "$scratch/Dockerfile" && ! docker image inspect "$holder" >/dev/null 2>&1; then
    tar -C "$scratch" -cf - injected | docker import - "$holder" >/dev/null || no_verdict "Docker could not take files."
  fi
  # The first name is this run's own. The second stays, and keeps the layers for the next run.
  kept=cudamatrix/export:$(printf %s "$cell_id" | tr -c 'A-Za-z0-9' _ | tail -c 100)
  waiting_for build_with_hidden --network host --force-rm -f "$scratch/Dockerfile" \
    -t "$run_name:image" -t "$kept" "$@" . || no_verdict "the image could not be built."
}

build_with_hidden() {
  [ -z "$hidden" ] || export FTP_PROXY="$hidden" ftp_proxy="$hidden"
  exec docker build "$@"
}
