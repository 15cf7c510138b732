# reported.sh FILE LINE COMPILER ARGUMENTS...: the compiler has opened the file. Logs "LINE FILE", unless an `#if` leaves
# that line out, which only the compiler's own preprocessor can tell. For any POSIX shell.
exec </dev/null >/dev/null 2>&1
file=$1 row=${2%% *} compiler=$3 log=${0%.sh}.log
shift 3
case $file in /*) ;; *) file=$PWD/$file ;; esac
! grep -qxF "$row $file" "$log" || exit

skip=
for word; do
  shift
  [ -z "$skip" ] || { skip= && continue; }
  case ${compiler##*/}:$word in
    *:-M | *:-MM) exit ;; # it only lists the headers
    *:-o | *:-M[FQT] | *:-dependency-file | cc1*:-MD | cc1*:-MMD) skip=yes ;;
    *:-M* | *:-P) ;;
    *) set -- "$@" "$word" ;;
  esac
done

# The lines that open and close the innermost branch around the line. An `#error` is meant to be left out.
branch=$(awk -v row="$row" '
  /^[ \t]*#[ \t]*(el(se|if)|endif)/ { if (NR > row && depth == own) { if (own) print opened[own], NR; exit } }
  NR == row { own = depth; if (!own || /^[ \t]*#[ \t]*error/) exit }
  /^[ \t]*#[ \t]*if/ { depth++ }
  /^[ \t]*#[ \t]*(if|el(se|if))/ { opened[depth] = NR }
  /^[ \t]*#[ \t]*endif/ { depth-- }
' "$file") || exit

[ -z "$branch" ] || "$compiler" "$@" -E -dD -dI -o - | awk -v name="/${file##*/}\"" -v from="${branch% *}" -v to="${branch#* }" '
  /^# [0-9]+ "/ { sub(/"/, "/"); is_it = index($0, name); line = $2; next }
  is_it && NF && line > from + 0 && line < to + 0 { is_live = 1; exit }
  { line++ }
  END { exit !is_live }
' || exit
printf '%s\n' "$row $file" >>"$log"
