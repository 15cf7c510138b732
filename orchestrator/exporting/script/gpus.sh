# -- Chooses a GPU, and attaches it for the smoke step.

# Sets gpu_flags, gpu_name and the target, or else gpu_reason. It comes before the steps, which compile for the GPU.
choose_gpu() {
  [ -z "$emulated" ] || return 0
  gpu_reason="no GPU could be attached"
  if [ -n "$l4t" ]; then
    choose_jetson
    return
  fi
  for route in runtime cdi gpus; do
    docker run --rm --name "$run_name-gpu" --network host --entrypoint '' -e NVIDIA_DISABLE_REQUIRE=1 \
      $(flags_for "$route" all all) "$run_name:image" /bin/sh -c "$gpu_query" >"$scratch/gpus" 2>/dev/null || :
    docker rm -f -v "$run_name-gpu" >/dev/null 2>&1 || :
    sed -n '/^[0-9][0-9]*, /s/, /,/gp' "$scratch/gpus" >"$scratch/rows"
    while IFS=, read -r index uuid driver model capability; do
      case $capability in [0-9]*) ;; *) capability=unknown ;; esac
      gpu_reason="no GPU here suits the cell: the host has $model (sm $capability, driver $driver)"
      if is_allowed "$index" "$uuid" && is_model "$model" && is_new_enough "$driver"; then
        take_gpu "$model" "$capability" "$(flags_for "$route" "$index" "$uuid")"
        [ -z "$gpu_flags" ] || return 0
      fi
    done <"$scratch/rows"
    [ ! -s "$scratch/rows" ] || return 0
  done
}

# Reads the device tree, as most Jetsons have no nvidia-smi to ask.
choose_jetson() {
  has_nvidia_runtime || return 0
  chip=$(tr '\0' '\n' 2>/dev/null </proc/device-tree/compatible | sed -n 's/.*\(tegra[0-9][0-9]*\).*/\1/p' | head -n 1)
  model=$(tr -d '\0' 2>/dev/null </proc/device-tree/model) || model=Jetson
  gpu_reason="the $model does not suit the cell"
  is_model "$model" || return 0
  flags="$(flags_for runtime all all) -e NVIDIA_REQUIRE_JETPACK=csv-mounts=all -e CUDA_VISIBLE_DEVICES=0"
  take_gpu "$model" "${chip:-unknown}" "$flags"
}

# take_gpu MODEL CAPABILITY FLAGS
take_gpu() {
  if [ -n "$(target_on "$2")" ]; then gpu_name=$1 target=$(target_on "$2") gpu_flags=$3; fi
}

# flags_for ROUTE INDEX UUID
flags_for() {
  case $1 in
    runtime) echo "--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=$3" ;;
    cdi) echo "--device nvidia.com/gpu=$2 -e NVIDIA_VISIBLE_DEVICES=void" ;;
    gpus) echo "--gpus $([ "$3" = all ] || printf device=)$3 -e NVIDIA_VISIBLE_DEVICES=$3" ;;
  esac
}

is_allowed() {
  is_set CUDA_VISIBLE_DEVICES || return 0
  for allowed in $(printf %s "$CUDA_VISIBLE_DEVICES" | tr , ' '); do
    case $2 in "$allowed"*) return 0 ;; esac
    [ "$allowed" != "$1" ] || return 0
  done
  return 1
}

# Whether a GPU is the cell's model, by whole words, so that A10 is not an A100.
is_model() {
  for word in $(words_of "$gpu_model"); do
    case " $(words_of "$1") " in *" $word "*) ;; *) return 1 ;; esac
  done
}

words_of() { printf %s "$1" | LC_ALL=C tr A-Z a-z | LC_ALL=C tr -c a-z0-9 ' '; }

is_new_enough() {
  case $1 in [0-9]*) ;; *) return 0 ;; esac
  [ "$(printf '%s\n' "$oldest_driver" "$1" | sort -t . -k 1,1n -k 2,2n -k 3,3n | head -n 1)" = "$oldest_driver" ]
}

built_not_run() {
  say "built, not run: $gpu_reason"
  exit 0
}

# Starts a new container from the build, as a GPU can be attached only to a new one.
move_to_gpu() {
  [ -n "$gpu_flags" ] || built_not_run
  [ -z "$gpu_in_build" ] || return 0
  docker commit "$container" "$run_name:built" >/dev/null || no_verdict "the build could not be saved."
  start_container "$run_name-gpu" "$run_name:built" $gpu_flags
}
