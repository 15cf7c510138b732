# -- Gives nvcc the cell's targets and its host compiler, as a run does.

# Puts a script in nvcc's place. nvcc moves to a twin of its folder, from which it still finds its toolkit.
wrap_nvcc() {
  docker exec -u 0 "$container" /bin/sh -ec '
    nvcc=$(command -v nvcc) || nvcc=${CUDA_HOME:-/usr/local/cuda}/bin/nvcc
    [ -x "$nvcc" ] || exit 0
    nvcc=$(readlink -f "$nvcc")
    twin=${nvcc%/*/*}/cudamatrix-bin
    mkdir "$twin" && ln -s "${nvcc%/*}"/* "$twin" && rm "$twin/${nvcc##*/}" && mv "$nvcc" "$twin/nvcc" || exit
    printf "#!/bin/sh\nreal=\"%s\" targets=\"%s\" oldest=%s\n%s\n" "$twin/nvcc" "$1" "$3" "$2" >"$nvcc"
    chmod 755 "$nvcc"' sh "$nvcc_targets" "$nvcc_wrapper" "${cmake_targets%%[-;]*}" ||
    no_verdict "nvcc cannot be given the cell's target or host compiler, as it could not be replaced."
}

# A call's own choice stands. The clang axis's compiler becomes an argument, as nvcc before 11.5 reads no variable.
nvcc_wrapper='
ours=${CUDAMATRIX_CCBIN:+-ccbin=$CUDAMATRIX_CCBIN} flags=${NVCC_PREPEND_FLAGS-}
[ -z "$ours" ] || case $flags in *"$ours"*) NVCC_PREPEND_FLAGS=${flags%%"$ours"*}${flags#*"$ours"} ;; esac
words=" ${NVCC_PREPEND_FLAGS-} ${NVCC_APPEND_FLAGS-} $* " previous=
for word; do
  case $previous in -optf | --options-file) words="$words $(cat "$word" | tr "\n\"" "  ") " ;; esac
  case $word in -optf=* | --options-file=*) words="$words $(cat "${word#*=}" | tr "\n\"" "  ") " ;; esac
  previous=$word
done
[ -z "$ours" ] || case $words in
  *" -ccbin"* | *" --compiler-bindir"*) ;;
  *) set -- -ccbin "$CUDAMATRIX_CCBIN" "$@" ;;
esac
[ -z "$targets" ] || case $words in
  *" -arch"* | *" --gpu-architecture"* | *" -gencode"* | *" --generate-code"* | *" -code"* | *" --gpu-code"*) ;;
  *"-ptx "* | *"-cubin "* | *" -E "* | *" -M "* | *" -MM "* | *"-dlto "*) set -- "-arch=sm_$oldest" "$@" ;;
  *) set -- $targets "$@" ;;
esac
exec "$real" "$@"'
