# -- Passes this machine's proxy, package index and certificate settings to each RUN and each step.

without_passwords() { printf '%s\n' "$1" | sed 's#://[^/ ]*@#://#g'; }

# Prints a setting as pip reads it: the variable, else the last file that has it.
pip_setting() {
  option=$(printf %s "${1#PIP_}" | tr 'A-Z_' 'a-z-')
  if [ -n "$(value_of "$1")" ] || [ "${PIP_CONFIG_FILE-}" = /dev/null ]; then
    value_of "$1"
    return
  fi
  set -- "${HOME-}/.pip/pip.conf" "${XDG_CONFIG_HOME:-${HOME-}/.config}/pip/pip.conf"
  [ -z "${PIP_CONFIG_FILE-}" ] || set -- "$PIP_CONFIG_FILE"
  cat /etc/xdg/pip/pip.conf /etc/pip.conf "$@" 2>/dev/null | awk -v option="$option" '
    /^[ \t]*([#;]|$)/ { next }
    /^\[/ { section = $1; key = ""; next }
    /^[ \t]/ { if (key == option) found[section] = found[section] " " $1; next }
    { key = $0; sub(/[ \t]*[=:].*/, "", key); gsub(/_/, "-", key); sub(/^[^=:]*[=:]/, "") }
    key == option { found[section] = $0 }
    END { $0 = ("[install]" in found) ? found["[install]"] : found["[global]"]; $1 = $1; print }'
}

# Passes a variable on by its name. That keeps the value out of command lines, which every user of the host can read.
inject() {
  if [ -n "$2" ]; then
    export "$1=$2"
    injected_names="$injected_names $1"
  fi
}

collect_settings() {
  injected=$scratch/injected injected_names= injected_files=
  mkdir -p "$injected/wheels"
  beside=$PWD
  cd "$started_in"
  for each_name in http_proxy https_proxy ftp_proxy all_proxy no_proxy; do
    upper=$(echo "$each_name" | tr a-z A-Z)
    setting=$(value_of "$each_name")
    [ -n "$setting" ] || setting=$(value_of "$upper")
    inject "$each_name" "$setting"
    inject "$upper" "$setting"
  done
  for each_name in $stored_mirror_names; do
    [ "$(without_passwords "$(value_of "$each_name")")" = "$(value_of "$each_name")" ] ||
      no_verdict "$each_name holds a password, and is written into the image. Name a mirror that needs no login."
  done
  for each_name in $mirror_names; do inject "$each_name" "$(value_of "$each_name" | sed 's#/*$##')"; done
  for each_name in INDEX_URL EXTRA_INDEX_URL NO_INDEX TRUSTED_HOST PROXY RETRIES TIMEOUT DEFAULT_TIMEOUT; do
    inject "PIP_$each_name" "$(pip_setting "PIP_$each_name")"
  done
  collect_wheels
  collect_certificates
  chmod -R a+rX "$injected"
  cd "$beside"
}

collect_wheels() {
  links=
  set -f
  set -- $(pip_setting PIP_FIND_LINKS)
  set +f
  for link; do
    case ${link#file://} in *://*) links="$links $link" && continue ;; esac
    link=${link#file://}
    [ -d "$link" ] && [ "$(du -skL "$link" | cut -f 1)" -le 262144 ] || continue
    for wheel in "$link"/*.whl "$link"/*.tar.gz; do
      [ ! -f "$wheel" ] || cp "$wheel" "$injected/wheels"
    done
  done
  [ -z "$(ls "$injected/wheels")" ] || links="$links $injected_folder/wheels"
  inject PIP_FIND_LINKS "${links# }"
}

collect_certificates() {
  {
    pip_setting PIP_CERT
    for each_name in $bundle_names; do printf '\n%s\n' "$(value_of "$each_name")"; done
    printf '%s\n' /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem
  } | awk '!seen[$0]++' | while IFS= read -r bundle; do
    # Certificates only, as a bundle may also hold a private key.
    if [ -f "$bundle" ] && [ -r "$bundle" ]; then
      tr -d '\r' <"$bundle" | awk '{ gsub(/----------/, "-----\n-----"); print }' | awk '
        /^[ \t]*-----BEGIN [A-Z0-9 ]*CERTIFICATE-----[ \t]*$/ { block = $0; next }
        /^[ \t]*-----END [A-Z0-9 ]*CERTIFICATE-----[ \t]*$/ && block != "" { print block; print }
        { block = block != "" && !/-/ ? block "\n" $0 : "" }'
    fi
  done >"$injected/ca.pem"
  [ -s "$injected/ca.pem" ] || return 0
  printf 'Acquire::https::CaInfo "%s";\n' "$injected_folder/ca.pem" >"$injected/apt.conf"
  injected_files=APT_CONFIG=$injected_folder/apt.conf
  for each_name in $bundle_names; do injected_files="$injected_files $each_name=$injected_folder/ca.pem"; done
}

# docker_with_settings COMMAND ARGUMENT... It replaces the shell that calls it.
docker_with_settings() {
  docker_command=$1
  shift
  for each_setting in $injected_names $injected_files; do set -- -e "$each_setting" "$@"; done
  exec docker "$docker_command" "$@"
}
