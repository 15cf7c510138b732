#!/bin/sh
# Installs an image's own packages. It first mends what time has broken in an old image, if anything.
#
#   packages.sh apt PACKAGE...   on Debian and Ubuntu
#   packages.sh yum PACKAGE...   on CentOS, Rocky Linux and UBI
#   packages.sh apt-update       only fetches apt's lists
set -e

old_ubuntu=${CUDAMATRIX_OLD_UBUNTU:-http://old-releases.ubuntu.com}
centos_vault=${CUDAMATRIX_CENTOS_VAULT:-http://vault.centos.org}

apt_install() {
  apt_update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -- "$@"
  # apt's binary caches hold the address of every source, with its password.
  apt-get clean
  rm -rf /var/lib/apt/lists/*
}

# A complaint that was mended stays out of the log, where it would be taken for the cause of a later failure.
apt_update() {
  if said=$(LC_ALL=C apt-get update 2>&1) && [ "$said" = "${said#*NO_PUBKEY}" ]; then
    echo "$said"
  elif ! { fetch_missing_keys && follow_retired_ubuntu && update_without_stale_sources; }; then
    echo "$said"
    return 1
  fi
}

# Another party's source may have changed its key or gone, as Kitware's has in l4t-pytorch. apt then takes nothing from it.
update_without_stale_sources() {
  again=$(LC_ALL=C apt-get update 2>&1) && echo "$again" && return
  stale='^E: The repository .([^ ]*) .*(is not signed|is no longer signed|have a Release file).*'
  echo "$again" | grep -qE "$stale" || return
  ! echo "$again" | grep '^E: ' | grep -qvE "$stale" || return
  ! echo "$again" | grep -E "$stale" | grep -qE '/(cuda|machine-learning)/repos/|(ubuntu\.com|debian\.org)/' || return
  echo "$again" | sed -nE "s/$stale/Going on without the source \1/p"
}

# NVIDIA changed its key in April 2022. It keeps each key in the repository that it signs, named by the end of its id.
fetch_missing_keys() {
  complaint='.*://([^ ]*/(cuda|machine-learning)/repos/[^ ]*) .*NO_PUBKEY \w{8}(\w{8}).*'
  for missing in $(echo "$said" | sed -nE "s#$complaint#\1,\3#p" | sort -u); do
    # apt leaves a login out of its complaint, so the address is looked up in the sources.
    repository=$(grep -rhoE "[a-z]+://([^ /]*@)?${missing%,*}" /etc/apt/sources.list* | head -n 1)
    key=$(echo "${missing##*,}" | tr A-F a-f)
    /usr/lib/apt/apt-helper download-file "${repository%/}/$key.pub" "/tmp/nvidia-$key.asc" || return
    # apt before 1.4 reads no .asc file, and apt 3 has no apt-key.
    apt-key add "/tmp/nvidia-$key.asc" >/dev/null 2>&1 || :
    mv "/tmp/nvidia-$key.asc" /etc/apt/trusted.gpg.d/ || return
  done
}

# A release of Ubuntu moves to another server at the end of its life.
follow_retired_ubuntu() {
  if echo "$said" | grep -qE '(archive|security)\.ubuntu\.com.*(404 +Not Found|have a Release file)'; then
    sed -i -E "s#https?://[a-z.]*(archive|security)\.ubuntu\.com#$old_ubuntu#" /etc/apt/sources.list
  fi
}

yum_install() {
  use_centos_vault
  add_new_nvidia_key
  # Release packages go first, as yum cannot see what they offer until they are installed.
  for name; do
    case -$name- in *-release-*) yum_get "$name" ;; esac
  done
  yum_get "$@"
  yum clean all
}

yum_get() {
  yum install -y --setopt=skip_missing_names_on_install=False -- "$@"
  use_centos_vault # a release package adds repositories
}

# CentOS has no mirrors any more.
use_centos_vault() {
  for file in /etc/yum.repos.d/CentOS-*.repo; do
    [ -f "$file" ] || continue
    sed -i -e 's|^mirrorlist=|#&|' -e "s|^[# ]*baseurl=http://mirror.centos.org|baseurl=$centos_vault|" "$file"
  done
}

add_new_nvidia_key() {
  for file in $(grep -ls '^baseurl=.*/cuda/repos/' /etc/yum.repos.d/*.repo); do
    repository=$(sed -n 's|^baseurl=\(.*/cuda/repos/.*[^/]\)/*$|\1|p' "$file" | head -n 1)
    grep -q D42D0685 "$file" || sed -i "s|^gpgkey=.*|& $repository/D42D0685.pub|" "$file"
  done
}

command=$1
shift
case $command in
  apt) apt_install "$@" ;;
  yum) yum_install "$@" ;;
  apt-update) apt_update ;;
  *) echo "error: $command is not apt, yum or apt-update" >&2 && exit 2 ;;
esac
