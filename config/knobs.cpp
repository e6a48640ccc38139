#include "config/knobs.h"

namespace gleaner::config {
namespace {

// After a change here, run config_tests with UPDATE_DOCS=1 to bring docs/configuration.md into step.
// clang-format off
constexpr Knob kKnobs[] = {
    // Where configuration comes from.
    {"LOCAL_CONFIG_DIR", "", "Folders whose files are read after the main file, in byte order."},
    {"LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", "", "Names to skip in those folders, in place of dot files and editors' and packages' backups."},
    {"LOCAL_CONFIG_FILE", "", "Files to read after those folders, or one command followed by a vertical bar."},
    {"REQUIRE_LOCAL_CONFIG_FILE", "True", "Whether a missing `LOCAL_CONFIG_FILE` is an error."},

    // Daemons and their folders.
    {"DAEMON_LIST", "MASTER", "The daemons that this machine runs."},
    {"STARTD_NAMES", "", "Names for several startds, each with its own `NAME.KNOB` settings, in place of the one."},
    {"LOCAL_DIR", "/var/lib/gleaner", "The folder under which this machine's state is kept."},
    {"RUN", "$(LOCAL_DIR)/run", "The folder of the daemons' sockets."},
    {"LOG", "$(LOCAL_DIR)/log", "The folder of the daemons' logs."},
    {"SPOOL", "$(LOCAL_DIR)/spool", "The folder of the queue, the history and checkpoints."},
    {"EXECUTE", "$(LOCAL_DIR)/execute", "The folder of running jobs' sandboxes."},
    {"CREDENTIALS_DIR", "$(LOCAL_DIR)/credentials", "The folder of this machine's key and certificates."},
    {"AUTHORITY_DIR", "$(CREDENTIALS_DIR)", "On the manager, the folder of the key that signs hosts' certificates."},
    {"HOST_CERTIFICATE_LIFETIME", "90d", "On the manager, how long a certificate lasts. Hosts renew theirs half-way."},
    {"MANAGER_USER", "gleaner", "The user that a collector and negotiator started by root become, if it exists."},
    {"MAX_DEFAULT_LOG", "10 * 1024 * 1024", "The size in bytes at which a log becomes `NAME.log.old`."},
    {"ALL_DEBUG", "", "Any value, such as `D_FULLDEBUG`, makes every daemon log in detail."},

    // Names and addresses.
    {"CONDOR_HOST", "$(FULL_HOSTNAME)", "The pool's manager."},
    {"COLLECTOR_HOST", "$(CONDOR_HOST)", "The collector's host, with `:PORT` if that is not 9618."},
    {"MANAGER_ADDRESSES", "", "The manager's addresses that tokens carry, in place of those that it listens on."},
    {"NETWORK_INTERFACE", "*", "The address that a manager or submit host listens on; `*` is all of them."},
    {"SHARED_PORT_PORT", "9618", "The one TCP port that a manager or submit host listens on."},
    {"SUBMIT_ADDRESS", "$(FULL_HOSTNAME):$(SHARED_PORT_PORT)", "The host and port at which workstations reach this submit host."},
    {"NETWORK_HOSTNAME", "", "This machine's name, in place of the kernel's."},
    {"DEFAULT_DOMAIN_NAME", "", "The domain to add to a host name that has none."},
    {"FULL_HOSTNAME", "", "This machine's name with its domain; DNS is not consulted."},
    {"HOSTNAME", "", "`FULL_HOSTNAME` up to its first dot."},
    {"UID_DOMAIN", "$(FULL_HOSTNAME)", "Machines with the same value have the same users."},
    {"FILESYSTEM_DOMAIN", "$(FULL_HOSTNAME)", "Machines with the same value share a file system."},

    // The collector and the negotiator.
    {"CLASSAD_LIFETIME", "900", "Seconds for which the collector keeps an ad from `condor_advertise`."},
    {"COLLECTOR_LINK_TIMEOUT", "70", "Seconds of silence, from 2 to 70, after which the collector drops a daemon's ads and the daemon dials again. Set it on the manager."},
    {"NEGOTIATOR_SLOT_CONSTRAINT", "", "If set, the negotiator knows only the slots of which it is true. It is tried when a slot's ad changes."},
    {"NEGOTIATOR_PRE_JOB_RANK", "", "Ranks the machines that suit a job, ahead of the job's own `Rank`."},
    {"NEGOTIATOR_CONSIDER_PREEMPTION", "True", "Whether a job may ever displace another: by `RANK`, by priority, or by being larger than a standard job."},
    {"PREEMPTION_REQUIREMENTS", "False", "Whether a job may displace one of a submitter who has more than their share. See [making room](making-room.md)."},
    {"PREEMPTION_RANK", "", "Ranks the jobs that could be so displaced. The highest goes first, and of equals the one that loses least."},
    {"HOLD_ROOM", "True", "Whether room is held, and limits are saved up, for a large job that smaller ones keep from starting."},
    {"HOLD_ROOM_AFTER", "120", "Seconds for which such a job waits first. The line is looked at as often."},
    {"NEGOTIATOR_POST_JOB_RANK", "-(MY.TotalGPUs ?: 0)", "Ranks the machines that every other rank leaves level. By default, those with GPUs are filled last."},

    // Shares and limits.
    {"PRIORITY_HALFLIFE", "86400", "The time after which past usage counts half as much. See [scheduling](scheduling.md)."},
    {"DEFAULT_PRIO_FACTOR", "1000", "The priority factor of a submitter that has been given no other."},
    {"NICE_USER_PRIO_FACTOR", "10000000000", "The priority factor of `nice_user` jobs."},
    {"GROUP_NAMES", "", "The accounting groups. `physics.theory` is a subgroup of `physics`."},
    {"GROUP_QUOTA_DYNAMIC_*", "", "That group's quota, as a fraction of what static quotas leave of its parent's or of the pool."},
    {"GROUP_QUOTA_*", "", "That group's quota, in cores."},
    {"GROUP_ACCEPT_SURPLUS", "False", "Whether a group may go beyond its quota when others leave cores unused."},
    {"GROUP_ACCEPT_SURPLUS_*", "", "The same for that group."},
    {"GROUP_AUTOREGROUP", "False", "Has the effect of `GROUP_ACCEPT_SURPLUS`."},
    {"GROUP_AUTOREGROUP_*", "", "The same for that group."},
    {"GROUP_PRIO_FACTOR_*", "", "The priority factor of that group's members."},
    {"CONCURRENCY_LIMIT_DEFAULT", "", "The size of a concurrency limit that has no knob of its own. By default there is no limit."},
    {"CONCURRENCY_LIMIT_DEFAULT_*", "", "The same for the limits whose names begin with that word and a dot."},
    {"*_LIMIT", "", "How much of that concurrency limit may be in use in the pool."},
    {"MAX_RUNNING_JOBS_PER_USER", "", "The most jobs that one user may run in the pool."},
    {"MAX_RUNNING_JOBS_PER_USER_*", "", "The same for that user, or -1 for no limit."},
    {"MAX_RUNNING_JOBS_PER_GROUP", "", "The same for each accounting group, with its subgroups."},
    {"MAX_RUNNING_JOBS_PER_GROUP_*", "", "The same for that group."},
    {"MAX_RUNNING_CORES_PER_USER", "", "The most cores that one user may use in the pool."},
    {"MAX_RUNNING_CORES_PER_USER_*", "", "The same for that user, or -1 for no limit."},
    {"MAX_RUNNING_CORES_PER_GROUP", "", "The same for each accounting group, with its subgroups."},
    {"MAX_RUNNING_CORES_PER_GROUP_*", "", "The same for that group."},
    {"MAX_RUNNING_GPUS_PER_USER", "", "The most GPUs that one user may use in the pool."},
    {"MAX_RUNNING_GPUS_PER_USER_*", "", "The same for that user, or -1 for no limit."},
    {"MAX_RUNNING_GPUS_PER_GROUP", "", "The same for each accounting group, with its subgroups."},
    {"MAX_RUNNING_GPUS_PER_GROUP_*", "", "The same for that group."},
    {"MAX_JOBS_PER_OWNER", "", "The most jobs that one user may have in a submit host's queue."},
    {"MAX_JOBS_PER_OWNER_*", "", "The same for that user, or -1 for no limit."},
    {"MAX_JOBS_PER_GROUP", "", "The same for each accounting group, with its subgroups."},
    {"MAX_JOBS_PER_GROUP_*", "", "The same for that group."},
    {"GROUP_MEMBERS_*", "", "The users who may submit jobs to that accounting group. By default anyone may."},
    {"ALLOW_ANY_ACCOUNTING_NAME", "True", "Whether a user may name an `accounting_group_user` other than themselves, or a group that is not listed."},

    // Submission and the queue.
    {"QUEUE_SUPER_USERS", "root", "The users who administer the pool and may change anyone's jobs."},
    {"JOB_DEFAULT_REQUESTCPUS", "1", "`request_cpus` for a job that gives none."},
    {"JOB_DEFAULT_REQUESTMEMORY", "max({128, MemoryUsage ?: 0})", "`request_memory`, in MiB, for a job that gives none."},
    {"JOB_DEFAULT_REQUESTDISK", "DiskUsage", "`request_disk`, in KiB, for a job that gives none."},
    {"DEFAULT_UNIVERSE", "", "`universe` for a job that gives none; otherwise vanilla."},
    {"DEFAULT_RANK", "", "`rank` for a job that gives none."},
    {"DEFAULT_JOB_MAX_RETRIES", "2", "`max_retries` for a job that gives only `retry_until` or `success_exit_code`."},
    {"JOB_DEFAULT_NOTIFICATION", "Never", "`notification` for a job that gives none."},
    {"APPEND_REQUIREMENTS", "", "A clause added to the `Requirements` of every job that runs on a workstation."},
    {"APPEND_REQ_VANILLA", "", "The same for vanilla jobs, in place of `APPEND_REQUIREMENTS`."},
    {"APPEND_RANK", "", "A term added to every job's `Rank`."},
    {"SUBMIT_ATTRS", "", "Macros to give every job as attributes, unless it sets them itself."},
    {"SUBMIT_EXPRS", "", "An older name for `SUBMIT_ATTRS`."},
    {"SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES", "IF_NEEDED", "`should_transfer_files` for a job that gives none."},
    {"SUBMIT_SKIP_FILECHECK", "False", "Whether `condor_submit` skips checking that inputs can be read and outputs written."},
    {"JOB_DEFAULT_LEASE_DURATION", "2400", "Seconds for which a job keeps running while its submit host can't be reached."},
    {"SYSTEM_PERIODIC_HOLD", "", "Holds any job for which it is true."},
    {"SYSTEM_PERIODIC_HOLD_REASON", "", "An expression for such a job's `HoldReason`."},
    {"SYSTEM_PERIODIC_HOLD_SUBCODE", "", "An expression for its `HoldReasonSubCode`."},
    {"SYSTEM_PERIODIC_RELEASE", "", "Releases any held job for which it is true."},
    {"SYSTEM_PERIODIC_REMOVE", "", "Removes any job for which it is true."},
    {"CLAIM_WORKLIFE", "1200", "Seconds for which a claim takes further jobs without a new match, or -1 for no limit."},
    {"FAILING_MACHINE_PAUSE", "60", "Seconds for which a user's jobs first avoid a [workstation that fails them all](architecture.md#workstations-that-fail-every-job), or 0 never to."},
    {"MAX_JOBS_SUBMITTED", "5000000", "The most jobs that the queue holds."},
    {"MAX_JOBS_PER_SUBMISSION", "2000000", "The most jobs that one `condor_submit` may queue."},
    {"MAX_LOCAL_JOBS_RUNNING", "200", "The most local and scheduler universe jobs that run at once."},
    {"MAX_HISTORY_JOBS", "1000000", "How many finished jobs `condor_history` remembers, and how many [runs](accounting.md#what-is-stored) are kept in detail."},
    {"MAIL", "/usr/bin/mail", "The program that sends a job's `notification`."},

    // Torque's commands.
    {"TORQUE_QUEUE_*", "", "The machines of the [queue](torque.md#queues-and-properties) with that name: a list of names, or an expression."},
    {"TORQUE_PROPERTY_*", "", "The same for a node property."},
    {"TORQUE_DEFAULT_QUEUE", "batch", "The queue of a job that names none. Unless it is defined, it has every machine."},
    {"TORQUE_KEEP_COMPLETED", "300", "Seconds for which `qstat` shows a job that has ended."},

    // Workflows.
    {"DAGMAN_MAX_JOBS_SUBMITTED", "0", "The most nodes of one [DAG](dagman.md) in the queue at once, or 0 for no limit."},
    {"DAGMAN_MAX_JOBS_IDLE", "1000", "A DAG submits no more nodes while this many of its jobs are idle or held; 0 for no limit."},
    {"DAGMAN_MAX_PRE_SCRIPTS", "20", "The most PRE scripts of one DAG that run at once, or 0 for no limit."},
    {"DAGMAN_MAX_POST_SCRIPTS", "20", "The same for POST scripts."},
    {"DAGMAN_ALWAYS_RUN_POST", "False", "Whether a node's POST script runs even if its PRE script failed."},
    {"DAGMAN_DEFAULT_APPEND_VARS", "False", "Whether `VARS` override a node's submit file, in place of coming before it."},

    // What a workstation offers.
    {"NUM_CPUS", "$(DETECTED_CPUS)", "The cores that a workstation offers."},
    {"MEMORY", "$(DETECTED_MEMORY)", "The memory that a workstation offers, in MiB."},
    {"KEEP_CPUS", "0", "How many of those cores are kept for the owner. Jobs leave at once to make it so."},
    {"KEEP_MEMORY", "0", "The same for memory, in MiB."},
    {"MACHINE_OWNERS", "", "The users who may use `gleaner owner` here, in place of whoever is logged in at the machine's own screen."},
    {"JAVA", "java", "The Java runtime for the java universe."},
    {"MACHINE_RESOURCE_*", "", "A further kind of resource that jobs can request: a count, or a list of devices' names."},
    {"STARTD_DETECT_GPUS", "True", "Whether to offer the [GPUs](gpus.md) that NVML finds, unless `MACHINE_RESOURCE_GPUs` lists them."},
    {"OFFLINE_MACHINE_RESOURCE_GPUs", "", "The names of GPUs not to offer, such as the one that drives the owner's screen."},
    {"GPU_PROPERTIES", "", "An ad of properties for every GPU, as in `[Capability = 8.6; GlobalMemoryMb = 24000]`."},
    {"GPU_PROPERTIES_*", "", "The same for the GPU of that name, with `_` for `-`."},
    {"NVML_LIBRARY", "libnvidia-ml.so.1", "NVIDIA's management library."},
    {"GPU_DISCOVERY_TIMEOUT", "10", "The seconds that it has to answer, after which the workstation starts without GPUs."},
    {"GPU_DEVICE_DIR", "/dev", "The folder of the device nodes `nvidia0`, `nvidia1` and so on."},
    {"NUM_SLOTS", "", "Offers that many equal, fixed slots instead of one partitionable slot."},
    {"NUM_SLOTS_TYPE_*", "", "How many slots of the type with that number, from 1 to 16."},
    {"SLOT_TYPE_*", "", "Each one's share, as in `cpus = 2, memory = 25%, disk = 1/4`. The rest is divided equally."},
    {"SLOT_TYPE_*_PARTITIONABLE", "False", "Whether such a slot is carved to fit each job."},
    {"TRUSTED_SUBMIT_HOSTS", "", "Submit hosts whose vanilla jobs may run here as their submitters, seeing what those users see."},
    {"ACCEPT_PARALLEL_JOBS", "False", "Whether to run nodes of jobs that span machines, which listen on the network. See [parallel jobs](parallel.md)."},
    {"NODE_ADDRESS", "", "The IP address at which those nodes are reached, if not the one from which this machine reaches the submit host."},
    {"STARTD_NOCLAIM_SHUTDOWN", "0", "If not 0, the seconds without a job after which this host's daemons stop."},
    {"STARTD_ATTRS", "", "Macros to publish as attributes of the machine."},
    {"STARTD_JOB_ATTRS", "", "Attributes of a running job to publish in its slot's ad."},
    {"STARTD_CRON_JOBLIST", "", "Names of programs whose output, as `Name = value` lines, joins the machine's ad."},
    {"STARTD_CRON_*_EXECUTABLE", "", "The program of that name."},
    {"STARTD_CRON_*_ARGS", "", "Its arguments."},
    {"STARTD_CRON_*_ENV", "", "Variables to add to its environment, written as a job's `environment` is."},
    {"STARTD_CRON_*_CWD", "/", "The folder that it runs in."},
    {"STARTD_CRON_*_KILL", "False", "Whether a `Periodic` one is killed if it is still running when its next run is due."},
    {"STARTD_CRON_*_PERIOD", "", "The time between its runs, in seconds or with `s`, `m` or `h`."},
    {"STARTD_CRON_*_MODE", "Periodic", "`Periodic`, `WaitForExit` or `OneShot`."},
    {"STARTD_CRON_*_PREFIX", "", "Text to put before the name of each of its attributes."},

    // How a workstation watches for its owner.
    {"SIMULATED_OWNER", "False", "Ignores the machine's real keyboard, load, battery and sleep: the owner is long away until `gleaner pool touch`."},
    {"PRESENCE_IGNORED_DEVICES", "", "Input devices that are no sign of a person, by name, with commas between."},
    {"MAX_INHIBIT_TIME", "6h", "How long a film or a call counts as the owner's presence with no touch at all."},
    {"PRESENCE_SAMPLE_INTERVAL", "5s", "The time between readings of load, memory and power. It is four times as long while no job is here."},
    {"PRESENCE_DEV_DIR", "/dev", "Where the machine's input devices and terminals are, as seen from a container."},
    {"PRESENCE_SYS_DIR", "/sys", "The same for its power supplies and the descriptions of its devices."},
    {"PRESENCE_PROC_DIR", "/proc", "The same for its load and memory."},
    {"PRESENCE_SYSTEM_BUS", "unix:path=/run/dbus/system_bus_socket", "The address of the D-Bus on which logind is."},

    // How a workstation runs jobs.
    {"FIRST_JOB_ID", "1879048192", "The first of the uids and gids that jobs run under, which no user or container may have."},
    {"JOB_ID_COUNT", "65536", "How many such ids there are. A running job takes two."},
    {"JOB_CGROUP", "", "The cgroup v2 folder beneath which jobs' cgroups are made, in place of the daemon's own."},
    {"JOB_IDLE_PRIORITY", "True", "Whether jobs get only the processor and disk time that nothing else wants."},
    {"JOB_MEMORY_LIMIT", "Memory", "An expression for the most MiB that a job may use, or 0 for no limit. See [the sandbox](sandbox.md#limits)."},
    {"JOB_MEMORY_ALLOWANCE", "TotalMemory * Cpus / TotalCpus", "What that limit rises to for a job that gave no `request_memory`."},
    {"CGROUP_MEMORY_LIMIT_POLICY", "hard", "`none` is the same as `JOB_MEMORY_LIMIT = 0`. HTCondor's other values all mean `hard`."},
    {"JOB_DISK_LIMIT", "Disk", "An expression for the most KiB that a job may keep on the workstation, or 0 for no limit."},
    {"JOB_DISK_ALLOWANCE", "TotalDisk * Cpus / TotalCpus", "What that limit rises to for a job that gave no `request_disk`."},
    {"JOB_PROCESS_LIMIT", "max({4096, 1024 * Cpus})", "An expression for the most processes and threads that a job may have, or 0 for no limit."},
    {"JOB_HIDDEN_DIRS", "", "Folders to hide from jobs, beside the homes that the workstation finds by itself."},
    {"JOB_INIT", "", "The path of `gleaner-init`, if it is not beside the daemon."},
    {"CRIU", "", "The path of CRIU, in place of the one that `scripts/build` fetched or the system's."},
    {"IGNORED_CPU_FEATURES", "", "Instruction sets, such as `rtm`, to leave out of `CheckpointPlatform`. Jobs can still use them, so name only those that none does."},
    {"INPUT_CACHE_MB", "4096", "The most MiB of transferred input files to keep for later jobs."},
    {"CONTENT_CACHE_MB", "4096", "The most MiB of submit hosts' programs and libraries to keep for standard jobs."},

    // A workstation's policy.
    {"START", "True", "Whether the machine accepts a job now."},
    {"IS_OWNER", "False", "Whether an unclaimed machine shows as `Owner` and is offered to nobody."},
    {"RANK", "0", "How much the machine prefers a job. A waiting job displaces those that rank lower."},
    {"WANT_SUSPEND", "False", "Whether a running job is subject to `SUSPEND`; otherwise it is subject to `PREEMPT`."},
    {"SUSPEND", "False", "Whether to freeze a running job."},
    {"CONTINUE", "True", "Whether to thaw a frozen job."},
    {"PREEMPT", "False", "Whether to evict a job."},
    {"MAXJOBRETIREMENTTIME", "0", "The seconds, from its start, for which a job may run although it is to be evicted."},
    {"WANT_HOLD", "False", "Whether a job that `PREEMPT` evicts is held."},
    {"WANT_HOLD_REASON", "", "An expression for that job's `HoldReason`."},
    {"WANT_HOLD_SUBCODE", "", "An expression for its `HoldReasonSubCode`."},
    {"WANT_VACATE", "True", "Whether an evicted job is given time to checkpoint or end by itself."},
    {"MachineMaxVacateTime", "$(MaxVacateTime)", "The most seconds that it is given."},
    {"KILL", "False", "Whether to cut that time short."},
    {"KILLING_TIMEOUT", "30", "Seconds after which a job that a kill has not ended is free to run elsewhere."},
    {"PERIODIC_CHECKPOINT", "", "Whether to checkpoint a standard job now, in place of the default interval."},
    {"StartIdleTime", "15 * $(MINUTE)", "Under `use POLICY : Workstation`, the seconds without a touch before a job starts."},
    {"ContinueIdleTime", "min({5 * $(MINUTE), $(StartIdleTime)})", "Under that policy, the seconds without a touch before a frozen job goes on."},
    {"MaxSuspendTime", "10 * $(MINUTE)", "Under that policy, the seconds that a job stays frozen before it leaves."},

    // Values for use in other values.
    {"MINUTE", "60", "Seconds in a minute."},
    {"HOUR", "3600", "Seconds in an hour."},
    {"MaxVacateTime", "10 * $(MINUTE)", "The default of `MachineMaxVacateTime`."},
    {"StateTimer", "(time() - EnteredCurrentState)", "For a policy: the seconds that a slot has been in its state."},
    {"ActivityTimer", "(time() - EnteredCurrentActivity)", "The same for its activity."},
    {"IsVanilla", "(TARGET.JobUniverse == 5)", "For a policy: whether the job is in the vanilla universe."},
    {"BackgroundLoad", "0.3", "Under `use POLICY : Desktop`, the owner's load up to which the processor counts as idle."},
    {"HighLoad", "0.5", "The load from which `$(CpuBusy)` is true."},
    {"ARCH", "", "This machine's processor, such as `X86_64`."},
    {"OPSYS", "LINUX", "This machine's operating system."},
    {"DETECTED_CPUS", "", "The hardware threads that this process may use."},
    {"DETECTED_CPUS_LIMIT", "$(DETECTED_CPUS)", "The same, under another of HTCondor's names."},
    {"DETECTED_CORES", "", "The machine's hardware threads."},
    {"DETECTED_PHYSICAL_CPUS", "", "The machine's cores, counting each once however many threads it has."},
    {"DETECTED_MEMORY", "", "The machine's memory, in MiB."},
    {"IP_ADDRESS", "", "`NETWORK_INTERFACE` if that is an address, or else one of this machine's IPv4 addresses."},
    {"USERNAME", "", "The user who runs this program."},
    {"PID", "", "This program's process id."},
    {"PPID", "", "Its parent's process id."},
    {"SUBSYSTEM", "", "The daemon that is reading the configuration, or `TOOL`."},
    {"LOCALNAME", "$(SUBSYSTEM)", "That daemon's own name, where a machine runs several of a kind."},
    {"CONFIG_ROOT", "", "The folder of the main configuration file."},
    {"BIN", "", "The folder of Gleaner's programs."},
    {"CONDOR_VERSION", "", "The HTCondor version that `if version` compares with."},
};
// clang-format on

}  // namespace

std::span<const Knob> knobs() { return kKnobs; }

bool fits_pattern(std::string_view pattern, std::string_view name) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return iequals(pattern, name);
  const std::string_view suffix = pattern.substr(star + 1);
  return name.size() >= pattern.size() && istarts_with(name, pattern.substr(0, star)) &&
         iequals(name.substr(name.size() - suffix.size()), suffix);
}

const Knob* find_knob(std::string_view name) {
  for (const Knob& knob : kKnobs) {
    if (iequals(knob.name, name)) return &knob;
  }
  for (const Knob& knob : kKnobs) {
    if (fits_pattern(knob.name, name)) return &knob;
  }
  return nullptr;
}

}  // namespace gleaner::config
