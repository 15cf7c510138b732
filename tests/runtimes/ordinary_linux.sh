# What builds take for granted. Each line holds on Debian. Those that do not hold here are printed.
status=0
holds() {
  folder=$(mktemp -d)
  (cd "$folder" && umask 022 && mkdir -p a/b && echo one >a/b/f && ln -s b/f a/link && bash -ec "$1") ||
    { echo "does not hold: $1" && status=1; }
  rm -rf "$folder"
}
mode() { test "$(stat -c %a "$1")" = "$2"; }
export -f mode

holds 'chmod -R +x a; mode a/b/f 755'
holds 'chmod -R go-rwx a; mode a/b 700; mode a/b/f 600'
holds 'find a -type f -exec chmod 640 {} +; mode a/b/f 640; test "$(find a -perm 640)" = a/b/f'
holds 'chmod 751 a/b/f a/b; touch -d 2001-01-01 a/b/f; cp -a a c; mode c/b 751; mode c/b/f 751; test c/b/f -ot c; test -L c/link'
holds 'chmod 555 a/b; cp -r a c; mode c/b 555; chmod -R u+w a c'
holds 'mkfifo -m 666 a/pipe; mode a/pipe 666; cp -a a c; mode c/pipe 666'
holds 'cp --parents a/b/f "$(mktemp -dp .)"; cp -rL a c; test ! -L c/link; cp -u a/b/f g; mv c d; cmp d/b/f g'
holds 'install -Dm 750 a/b/f x/y/f; mode x/y/f 750; install -dm 700 z; mode z 700; mkdir -pm 711 p/q; mode p/q 711'
holds 'chown -R "$(id -u):$(id -g)" a; [ "$(id -u)" != 0 ] || { chown -R nobody a; test "$(stat -c %U a/b/f)" = nobody; }'
holds 'chmod 750 a/b a/b/f; for kind in gz bz2 xz zst; do mkdir $kind; tar caf t.tar.$kind a; tar xpf t.tar.$kind -C $kind; mode $kind/a/b 750; mode $kind/a/b/f 750; test -L $kind/a/link; done'
holds 'chmod 755 a/b/f; sed -i s/one/two/ a/b/f; mode a/b/f 755; grep -rq two a'
holds 'chmod 755 a/b/f; echo two >g; diff -u a/b/f g | patch -s a/b/f; cmp a/b/f g; mode a/b/f 755'
holds 'git init -q; git add a; chmod +x a/b/f; git diff >p; chmod -x a/b/f; patch -sp1 <p; mode a/b/f 755'
holds 'ln a/b/f hard; ln -sr a/b/f soft; ln -sfn a/b soft; test "$(realpath soft/f)" = "$(readlink -f a/link)"'
holds 'test "$(whoami)" = "$(id -un)"; getent passwd "$(id -u)" >out; getent group "$(id -g)" >out; test -w "$HOME"'
holds 'mode /tmp 1777; mode /var/tmp 1777; test -d /home; test -d /run; test -w /dev/shm'
holds 'getent hosts localhost >out; test "$(hostname)" = "$(uname -n)"; hostname -s >out; hostname -f >out'
holds 'getent services https >out; getent protocols tcp >out'
holds 'for shell in /bin/sh /bin/bash /usr/bin/bash "/usr/bin/env bash" /usr/bin/perl "/usr/bin/env perl"; do echo "#!$shell" >s; chmod +x s; ./s; done'
holds 'ldd /bin/sh | grep -q libc.so.6; ldd --version >out; /sbin/ldconfig -p | grep -q libstdc++.so.6; getconf _NPROCESSORS_ONLN >out'
holds 'test "$(printf é | LC_ALL=C.UTF-8 wc -m)" = 1; printf é | iconv -f UTF-8 -t LATIN1 >out; locale -a | grep -qi c.utf'
holds 'test "$(date -ud @0 +%F)" = 1970-01-01; test "$(nproc)" -gt 0; test "$(arch)" = "$(uname -m)"; timeout 9 true'
holds 'echo 1 2 | awk "{ exit \$2 != 2 }"; seq 3 | xargs -P2 -n1 true; cat <(echo a) >/dev/stdout | sort -V >out'
holds 'file -L /bin/sh | grep -q ELF; which sh >out; ps -p $$ >out; free >out; df . >out; echo one | egrep -q "o|x" 2>out'
holds 'printf "all:\n\t@true\n" | make -sj2 -f -; perl -MFile::Temp -MPOSIX -e 1; echo "local x" | shasum >out'
exit $status
