#include "tools/torque/launch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "config/lines.h"

namespace gleaner::tools::torque {
namespace {

// An array's jobs share one environment, so each reads its index from its ad. A job of one node is not a parallel job,
// so it is given here what the starter gives those: a host file, a way to run commands on its node, and Open MPI's
// settings. Any plain name may be one of the job's own variables, and its PATH need not have these programs.
constexpr std::string_view kPreparation = R"sh(set -e
unset GLEANER_PBS_LAUNCHER
field() { sed -n "s/^$1 = \"*\([^\"]*\)\"*\$/\1/p" "$2"; }
export GLEANER_PBS_PATH="$PATH"
PATH=/usr/bin:/bin:$PATH
_pbs_dir=$_CONDOR_SCRATCH_DIR/.pbs
mkdir "$_pbs_dir"
field PbsScript "$_CONDOR_JOB_AD" | base64 -d >"$_pbs_dir/script"
chmod 700 "$_pbs_dir/script"
case $PBS_JOBID in *'[]'*)
  export PBS_ARRAYID="$(field PbsArrayId "$_CONDOR_JOB_AD")"
  PBS_JOBID="${PBS_JOBID%%]*}$PBS_ARRAYID]${PBS_JOBID#*]}"
  PBS_JOBNAME="$PBS_JOBNAME-$PBS_ARRAYID"
esac
export PBS_NODEFILE="${GLEANER_HOSTFILE:-$_pbs_dir/nodes}"
if [ -z "$GLEANER_HOSTFILE" ]; then
  _pbs_node=$(field Machine "$_CONDOR_MACHINE_AD")
  seq "$PBS_NUM_PPN" | while read -r _pbs_core; do echo "$_pbs_node"; done >"$PBS_NODEFILE"
  printf '%s\n' '#!/bin/sh' '[ "$1" != -n ] || { shift; exec </dev/null; }' 'shift' 'exec sh -c "$*"' \
    >"$_pbs_dir/gleaner-rsh"
  chmod 700 "$_pbs_dir/gleaner-rsh"
  GLEANER_PBS_PATH=$GLEANER_PBS_PATH:$_pbs_dir
  for _pbs_mpi in OMPI_MCA_orte_set_default_slots="$PBS_NUM_PPN" PRTE_MCA_prte_set_default_slots="$PBS_NUM_PPN" \
    OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none \
    OMPI_MCA_plm_rsh_agent=gleaner-rsh PRTE_MCA_plm_ssh_agent=gleaner-rsh \
    OMPI_MCA_if_base_do_not_resolve=1 PRTE_MCA_prte_do_not_resolve=1 \
    OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo PRTE_MCA_prte_if_include=lo; do
    printenv "${_pbs_mpi%%=*}" >/dev/null || export "$_pbs_mpi"
  done
fi
if [ "$_CONDOR_JOB_IWD" = "$_CONDOR_SCRATCH_DIR" ]; then
  echo "gleaner: this job can't see $PBS_O_WORKDIR here. PBS_O_WORKDIR is an empty folder, whose new files go there." >&2
  PBS_O_WORKDIR=$_CONDOR_SCRATCH_DIR
elif [ -z "$PBS_O_INITDIR" ] && [ -d "$HOME" ]; then
  cd "$HOME"
fi
)sh";

// The output files are open already, so the umask has to be applied to them by hand.
std::string preparation(const Launch& launch) {
  std::string text(kPreparation);
  if (launch.umask) {
    text += fmt::format(
        "for _pbs_file in /dev/stdout /dev/stderr; do\n"
        "  [ ! -f $_pbs_file ] || chmod {:o} $_pbs_file || :\ndone\n",
        0666 & ~std::stoi(*launch.umask, nullptr, 8));
  }
  return text + "PATH=$GLEANER_PBS_PATH\n";
}

bool reads_profile(std::string_view shell) {
  return std::ranges::count(split("sh bash dash ksh mksh zsh"), name_of(shell)) > 0;
}

}  // namespace

Result<std::string> read_script(const std::string& path) {
  auto script = path == "-" ? read_to_end(STDIN_FILENO, kMaxScriptBytes) : read_file(path, kMaxScriptBytes);
  if (!script && script.error().code == EFBIG) {
    return Diagnostic{fmt::format("a script may take at most {} MiB", kMaxScriptBytes >> 20), "keep its data in files"};
  }
  TRY(script);
  if (trim(*script).empty())
    return Diagnostic{"the script is empty", "name a file, or give commands on standard input"};
  // A script that begins cleanly is left as it is: a carriage return further on is meant.
  const std::string_view first_line = std::string_view(*script).substr(0, script->find('\n'));
  const bool clean = first_line.find_first_of({"\r\0", 2}) == std::string::npos && !script->starts_with("\xEF\xBB\xBF");
  return clean ? script : config::decode_text(std::move(*script), path);
}

std::string packed_script(std::string_view script) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string packed;
  for (std::size_t at = 0; at < script.size(); at += 3) {
    const std::string_view bytes = script.substr(at, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i)
      bits = bits << 8 | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i) packed += i <= bytes.size() ? kAlphabet[bits >> (18 - 6 * i) & 63] : '=';
  }
  return packed;
}

std::string launcher_text(const Launch& launch) {
  const std::string last =
      fmt::format("unset GLEANER_PBS_PATH; {}", launch.umask ? "umask " + *launch.umask + "; " : "");
  if (!reads_profile(launch.shell)) {
    return fmt::format(R"({}{}exec {}"$_pbs_dir/script" "$@")", preparation(launch), last,
                       launch.names_interpreter ? "" : R"("$SHELL" )");
  }
  // As under Torque a login shell runs it, since that is what defines `module` and the like. The files that such a
  // shell reads may set PATH afresh.
  return fmt::format(R"({}exec "$SHELL" -l -c 'PATH="{}"; {}{}' "$_pbs_dir/script" "$@")", preparation(launch),
                     launch.has_own_path ? "$GLEANER_PBS_PATH:$PATH" : "$PATH:$GLEANER_PBS_PATH", last,
                     launch.names_interpreter ? R"(exec "$0" "$@")" : R"(. "$0")");
}

}  // namespace gleaner::tools::torque
