# -- Installs the conda packages that the export names. Each set becomes an image, in place of an archive that ADD names.

# install_packages NAME PREFIX
install_packages() {
  made=cudamatrix/export:$1-$(cd "$packages_folder" && find "$1"* -type f -exec cksum {} + | sort | sha256 | cut -c 1-32)
  package_images="$package_images cudamatrix-$1.tar=$made"
  if docker image inspect "$made" >/dev/null 2>&1; then return; fi
  [ -n "$installer" ] || start_installer
  say "installing the packages of $packages_folder/$1.lock"
  waiting_for docker_with_settings run --rm --name "$run_name-install" --network host \
    --volumes-from "$run_name-conda" "$installer" /conda/tools/bin/bash -ec '
    PATH=/conda/tools/bin:$PATH installed=/conda/$1/installed files=/conda/export/$1-files
    umask 022
    $3 --file "/conda/export/$1.urls" --prefix "$installed$2" --relocate-prefix "$2" >/dev/null
    # Parts of a toolkit that conda-forge lacks come as wheels.
    if [ -f "/conda/export/$1.wheels" ]; then
      cd "/conda/$1"
      while read -r hash file; do
        IFS=- read -r name version _ _ platforms <<<"${file%.whl}"
        python -m pip download -q --no-cache-dir --no-deps --platform "${platforms%%.*}" "$name==$version"
        echo "$hash  $file" | sha256sum --check --quiet
        python -m zipfile -e "$file" "$installed/wheels/$name"
      done <"/conda/export/$1.wheels"
    fi
    chmod -R u=rwX,go=rX "$installed"
    cp -al "$installed" "/conda/$1/root"
    cd "/conda/$1/root"
    . "/conda/export/$1.sh"' bash "$1" "$2" "$create_prefix" || no_packages
  # A broken copy may still end as a whole archive does, so the image is named only once both sides have ended well.
  { docker cp "$run_name-conda:/conda/$1/root/." - && : >"$scratch/$1.copied"; } |
    docker import - "$run_name:packages" >/dev/null && [ -f "$scratch/$1.copied" ] &&
    docker tag "$run_name:packages" "$made" || no_verdict "Docker could not take the packages."
}

remove_installer() {
  [ -n "$installer" ] || return 0
  remove_containers "$run_name-install" "$run_name-conda"
  docker rmi "$run_name:packages" >/dev/null 2>&1 || :
  installer=
}

no_packages() {
  no_verdict "the conda packages could not be installed. CONDA_CHANNEL_ALIAS names a mirror, and SSL_CERT_FILE a CA bundle."
}

# Leaves a container whose volume has the locks and a shell. micromamba checks each package against its hash.
start_installer() {
  channel=$(channel_alias | sed 's#/*$##')/conda-forge
  build_installer
  cp -R "$packages_folder" "$scratch/export"
  for lock in "$scratch"/export/*.lock; do
    { echo @EXPLICIT && while read -r hash path; do printf '%s\n' "$channel/$path#$hash"; done; } <"$lock" >"${lock%.lock}.urls"
  done
  create_prefix="/bin/micromamba create --yes --log-level error --no-rc --no-pyc --skip-run-link-scripts"
  create_prefix="$create_prefix --root-prefix /conda/cache"
  [ ! -s "$injected/ca.pem" ] || create_prefix="$create_prefix --ssl-verify $injected_folder/ca.pem"
  (docker_with_settings create --name "$run_name-conda" --network host -v /conda -v "$injected_folder" "$installer" \
    $create_prefix --file /conda/export/tools.urls --prefix /conda/tools) >/dev/null &&
    docker cp "$scratch/export" "$run_name-conda:/conda" && docker cp "$injected/." "$run_name-conda:$injected_folder" ||
    no_verdict "the installer's container could not be made."
  waiting_for docker start -a "$run_name-conda" >/dev/null || no_packages
}

# The server that has conda-forge: this machine's mirror, if it names one.
channel_alias() {
  named=$(sed -n 's/^channel_alias: *["'\'']\{0,1\}\([^"'\'' ]*\).*/\1/p' "${CONDARC:-${HOME-}/.condarc}" 2>/dev/null) || :
  printf '%s\n' "${CONDA_CHANNEL_ALIAS:-${named:-$public_channels}}"
}

# An image of micromamba and the C library that it needs, made from nothing.
build_installer() {
  installer=cudamatrix/export:installer-$(sha256 <"$packages_folder/installer.lock" | cut -c 1-32)
  if docker image inspect "$installer" >/dev/null 2>&1; then return; fi
  say "fetching micromamba"
  context=$scratch/installer
  mkdir -p "$context/root/etc" "$context/root/lib" "$context/root/tmp"
  while read -r hash path; do
    waiting_for download "$channel/$path" "$context/${path##*/}" || no_packages
    [ "$(sha256 <"$context/${path##*/}")" = "$hash" ] || no_verdict "$path does not have the hash that its lock names."
  done <"$packages_folder/installer.lock"
  ln -s "$architecture-conda-linux-gnu/sysroot/lib64" "$context/root/lib64"
  ln -s ../lib64/ld-linux-aarch64.so.1 "$context/root/lib"
  echo 'hosts: files dns' >"$context/root/etc/nsswitch.conf"
  printf '%s\n' 'FROM scratch' 'COPY root /' 'ADD *.tar.bz2 /' >"$context/Dockerfile"
  waiting_for docker build -q --force-rm -t "$installer" "$context" >/dev/null ||
    no_verdict "the installer's image could not be built."
}

# download URL FILE. The URL may hold a password, so it is on no command line. With no curl, the engine fetches it.
download() {
  if command -v curl >/dev/null; then
    printf 'url = "%s"\n' "$1" >"$scratch/url"
    [ ! -s "$injected/ca.pem" ] || export CURL_CA_BUNDLE="$injected/ca.pem"
    exec curl -fsSL --retry 2 --config "$scratch/url" -o "$2"
  fi
  trap 'docker rm "$run_name-install" >/dev/null 2>&1; docker rmi "$run_name:packages" >/dev/null 2>&1' EXIT
  printf 'FROM scratch\nADD %s /file\n' "$1" | docker build -q --force-rm -t "$run_name:packages" - >/dev/null &&
    docker create --name "$run_name-install" "$run_name:packages" /file >/dev/null &&
    docker cp "$run_name-install:/file" "$2"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}
