#!/bin/sh
# Makes an image fit for building Python packages. It changes only what is missing or too old.
#
#   python.sh install                 gives it a Python 3 with pip and headers, and `which`
#   python.sh which                   only `which`, where Python comes from elsewhere
#   python.sh make-room REQUIREMENT   removes a torch of the image's own, unless it is this one
#   python.sh jetson-libraries CUDA   adds the libraries that a Jetson's torch needs and JetPack lacks
set -e
export PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1

own=/opt/cudamatrix/python # the Dockerfile puts its bin folder first on the PATH
python=$(command -v python || echo python3)

install_python() {
  python=$(command -v python3 || echo "$python")
  if "$python" -m pip --version >/dev/null 2>&1; then
    [ "$(id -u)" = 0 ] || { renew_pip; return; } # a template's own base may have set a user
    # A virtual environment would hide what is installed from the image's commands, such as its pytest.
    add_headers
    let_pip_replace_debians_packages
    add_commands
  else
    system_install "python3 python3-dev python3-venv python3-setuptools python3-wheel" "python3 python3-devel"
    python3 -m venv --system-site-packages $own
    python=$own/bin/python
  fi
  renew_pip
  renew_setuptools
}

# Takes the names for apt, and those for yum.
system_install() {
  if command -v apt-get >/dev/null; then
    sh /opt/cudamatrix/packages.sh apt $1
  elif command -v yum >/dev/null; then
    sh /opt/cudamatrix/packages.sh yum $2
  else
    echo "error: this image has neither apt nor yum" >&2
    return 1
  fi
}

add_headers() {
  command -v apt-get >/dev/null || command -v yum >/dev/null || return 0
  headers=$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("INCLUDEPY"))')
  case $headers in
    /usr/include/*)
      version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
      [ -f "$headers/Python.h" ] || system_install "python$version-dev" "$headers/Python.h"
      ;;
  esac
}

# pip stops at a package that has no list of its files. Given an empty one, it installs its own copy in front.
let_pip_replace_debians_packages() {
  for folder in /usr/lib/python3/dist-packages/*.dist-info; do
    [ ! -d "$folder" ] || touch "$folder/RECORD"
  done
}

# In many images `python` and `pip` are missing, or are Python 2's.
add_commands() {
  identity='import sys; print(sys.prefix + " " + sys.version)'
  if [ "$(python -c "$identity" 2>/dev/null)" != "$("$python" -c "$identity")" ]; then
    write_command $own/bin/python "exec '$python' \"\$@\""
  fi
  if [ "$(pip --version 2>/dev/null)" != "$("$python" -m pip --version)" ]; then
    write_command $own/bin/pip "exec '$python' -m pip \"\$@\""
  fi
}

# Before 20.3 pip cannot read today's wheels, and before 9 it would take a pip for a newer Python. Before 21.3 it builds
# in a random folder, and Ubuntu's 22.0 builds with the system's setuptools whatever a project asks for.
# 23.0 is the last that takes all the options of those.
renew_pip() {
  case $("$python" -m pip --version) in "pip "?.* | "pip 1"?.* | "pip 20."[012]*) pip_install pip==20.3.4 ;; esac
  case $("$python" -m pip --version) in "pip 2"[012].*) pip_install --upgrade 'pip<23.1' ;; esac
}

# Only one that came with the distribution: any other was chosen by the image's maker. Python 3.6 can have no better.
renew_setuptools() {
  ask='import setuptools as s, sys; sys.version_info >= (3, 7) and print(s.__version__.split(".")[0], s.__file__)'
  set -- $("$python" -c "$ask" 2>/dev/null)
  case ${2-} in /usr/lib/* | $own/*) [ "$1" -lt 77 ] || return 0 ;; *) return 0 ;; esac
  # It prefers an installed copy of these to its own, however old.
  names='importlib.metadata|jaraco.(context|functools|text)|more.itertools|packaging|wheel'
  libraries=$("$python" -m pip list --format=freeze | cut -d= -f1 | grep -xE "$names" || :)
  pip_install --upgrade 'setuptools<80' $libraries
}

# Rocky Linux and CentOS lack it, and older releases of torch find their compiler with it.
add_which() {
  command -v which >/dev/null || [ "$(id -u)" != 0 ] || write_command /usr/bin/which 'status=0
for name; do command -v -- "$name" || status=1; done
exit $status'
}

make_room() {
  has=$(torch_field Version)
  case $1 in "torch==$has" | "torch==${has%+*}") return ;; esac
  # NGC's images pin every package to what their own torch was built with.
  configured=$("$python" -m pip config list 2>/dev/null | sed -n "s/^.*\.constraint='\(.*\)'/\1/p" | sed 's/\\n/ /g')
  for file in $configured; do
    if grep -qsiE '^torch *[=@<>~]' "$file"; then
      echo "Emptying $file, which pins another torch"
      : >"$file"
    fi
  done
  [ -z "$has" ] || "$python" -m pip uninstall -y torch $(compiled_against_torch)
}

# Such packages, as torchvision and apex, would break under any other torch.
compiled_against_torch() {
  cd "$(torch_field Location)"
  grep -rlF libc10.so --include='*.so' --exclude-dir=torch -- * | while read -r library; do
    grep -lsF "$library," -- *.dist-info/RECORD
  done | cut -d- -f1 | sort -u
}

# Each wheel is taken without its dependencies, which would replace JetPack's own CUDA libraries.
add_jetson_libraries() {
  folder=$(torch_field Location)/torch/lib
  missing=$(ldd "$folder"/*.so 2>/dev/null | grep 'not found' || :)
  for pair in "libcudss.so.0 nvidia-cudss-cu$1<0.8" "libcusparseLt.so.0 nvidia-cusparselt-cu$1<1"; do
    library=${pair% *}
    case $missing in *"$library "*)
      pip_install --no-deps --target "/opt/cudamatrix/$library" "${pair#* }"
      ln -s "$(find "/opt/cudamatrix/$library" -mindepth 1 -name "$library")" "$folder"
      ;;
    esac
  done
}

torch_field() {
  "$python" -m pip show torch 2>/dev/null | sed -n "s/^$1: //p" | head -n 1
}

pip_install() {
  "$python" -m pip install --no-cache-dir "$@"
}

write_command() {
  mkdir -p "${1%/*}"
  printf '#!/bin/sh\n%s\n' "$2" >"$1"
  chmod 755 "$1"
}

case $1 in
  install)
    install_python
    add_which
    ;;
  which) add_which ;;
  make-room) make_room "$2" ;;
  jetson-libraries) add_jetson_libraries "$2" ;;
  *) echo "error: $1 is not install, which, make-room or jetson-libraries" >&2 && exit 2 ;;
esac
