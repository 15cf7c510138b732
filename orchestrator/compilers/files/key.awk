# Reads a line for every file in a compiler call's reach, and prints what ccache must add to that call's key.
# A line is "new" or "old", by whether a step wrote the file, then its size, its time and its path.
# It also writes shell assignments to the file in CUDAMATRIX_NOTES.
#
# A new file can shadow a header, or be found by __has_include, while no header that was read has changed. So the key has
# the name of every header, of any other file that shares its name with another, and of any that the source asks after.
BEGIN {
  FS = "/"
  notes = ENVIRON["CUDAMATRIX_NOTES"]
  while ((getline name < ENVIRON["CUDAMATRIX_ASKED"]) > 0) asked[name]
  for (name in ENVIRON) {
    if (name ~ /^CCACHE_[A-Z_0-9]*$/) print "unset " name > notes
    # nvcc reads these, and ccache does not.
    if (name ~ /^(NVCC_[A-Z_]*|[A-Z]*_?INCLUDES|(PTXAS|CUDAFE|NVVM|OPENCC|CICC|NVLINK)_[A-Z]*|GCC_EXEC_PREFIX|COMPILER_PATH)$/) {
      count = split(ENVIRON[name], lines, "\n")
      for (number = 1; number <= count; number++) print name ":" number "=" lines[number]
    }
  }
  # No list of headers shows what the assembler includes, or a precompiled header.
  while ((getline line < ENVIRON["CUDAMATRIX_SOURCE"]) > 0) if (line ~ /\.include[ \t]*\\"/) doubt = "yes"
}
{
  split($1, facts, " ")
  $0 = substr($0, length(facts[1] facts[2] facts[3]) + 4)
}
/\.[gp]ch(\/|$)/ { doubt = "yes" }
/\.(s|S|asm|inc)$/ && index($0, ENVIRON["CUDAMATRIX_WORK"] "/") == 1 {
  for (number = 1; (getline line < $0) > 0; number++) print $0 ":" number ":" line
  close($0)
}
# GCC takes two `#pragma once` files for one if their size, time and text are equal, and then lists only the first.
$NF !~ /\.(o|d|a|so|pyc?|tmp|log|ii|cubin|ptx|fatbin|c|cc|cpp|cu)$/ && facts[2] > 0 {
  group = facts[2] " " facts[3]
  alike[group, ++members[group]] = $0
  if (facts[1] == "new") written[group]
}
$NF in asked || ("*" in asked && $NF !~ /\.(o|d|a|so|pyc|tmp|log)$/) { print; next }
$NF ~ /\.(o|d|a|so|pyc|tmp|md|rst|py|cmake|log|ninja)$|^\.|^CMake.*\.txt$/ { next }
$NF ~ /\.(h|hh|hpp|hxx|h\+\+|H|cuh|inc|inl|ipp|tcc|tpp|def|s|S|asm)$|^[a-z_]+$/ { print; next }
{ paths[$NF] = paths[$NF] $0 "\n"; if (++seen[$NF] == 2) shared[$NF] }
END {
  for (group in written) if (members[group] > 1) for (number = 1; number <= members[group]; number++) {
    path = alike[group, number]
    text = ""
    for (count = 0; count < 200 && (getline line < path) > 0; count++) text = text line
    close(path)
    if (text ~ /pragma[ \t]+once/ && copies[group, text]++) doubt = "yes"
  }
  for (name in shared) printf "%s", paths[name]
  print "doubt=" doubt > notes
}
