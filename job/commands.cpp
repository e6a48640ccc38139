#include "job/commands.h"

#include <algorithm>
#include <map>
#include <string>

#include "base/text.h"

namespace gleaner::job {
namespace {

using enum SubmitCommand::Kind;

constexpr SubmitCommand kCommands[] = {
    // The program.
    {"universe", computed, "JobUniverse", "", "DEFAULT_UNIVERSE"},
    {"executable", computed, "Cmd"},
    {"shell"},
    {"arguments", computed, "Args"},
    {"environment", computed, "Env"},
    {"getenv", computed, "", "get_env"},
    {"jar_files", computed, "JarFiles"},
    {"java_vm_args", computed, "JavaVMArgs", "java_vm_arguments"},
    {"machine_count", computed, "", "MachineCount node_count"},
    {"run_on"},
    {"container_image", computed, "", "docker_image"},
    {"coresize", integer, "CoreSize", "core_size"},
    {"stack_size", amount, "StackSize"},
    {"kill_sig", computed, "KillSig"},
    {"remove_kill_sig", computed, "RemoveKillSig"},
    {"hold_kill_sig", computed, "HoldKillSig"},
    {"kill_sig_timeout", amount, "KillSigTimeout"},
    {"want_graceful_removal", expression, "WantGracefulRemoval"},

    // Files.
    {"initialdir", computed, "Iwd", "initial_dir job_iwd"},
    {"remote_initialdir", computed, "RemoteIwd"},
    {"input", computed, "", "stdin"},
    {"output", computed, "", "stdout"},
    {"error", computed, "", "stderr"},
    {"log", computed, "UserLog"},
    {"log_xml", computed, "UserLogUseXML"},
    {"submit_event_notes", string, "SubmitEventNotes"},
    {"submit_event_user_notes", string, "SubmitEventUserNotes"},
    {"stream_input", boolean, "StreamIn"},
    {"stream_output", boolean, "StreamOut"},
    {"stream_error", boolean, "StreamErr"},
    {"skip_filechecks", computed, "", "", "SUBMIT_SKIP_FILECHECK"},
    {"should_transfer_files", computed, "ShouldTransferFiles"},
    {"when_to_transfer_output", computed, "WhenToTransferOutput"},
    {"transfer_executable", computed, "TransferExecutable"},
    {"transfer_input", computed, "TransferIn"},
    {"transfer_output", computed, "TransferOut"},
    {"transfer_error", computed, "TransferErr"},
    {"transfer_input_files", computed, "", "TransferInputFiles"},
    {"transfer_output_files", computed, "", "TransferOutputFiles"},
    {"transfer_output_remaps", computed, "TransferOutputRemaps"},
    {"transfer_checkpoint_files", computed, "TransferCheckpoint"},
    {"preserve_relative_paths", boolean, "PreserveRelativePaths"},
    {"max_transfer_input_mb", expression, "MaxTransferInputMB"},
    {"max_transfer_output_mb", expression, "MaxTransferOutputMB"},
    {"checkpoint_exit_code", computed, "SuccessCheckpointExitCode"},
    {"checkpoint_interval", computed, "CheckpointInterval"},
    {"submit_host_paths", computed, "SubmitHostPaths"},

    // Matching.
    {"requirements"},
    {"rank", computed, "", "preferences", "DEFAULT_RANK"},
    {"request_cpus", computed, "RequestCpus", "", "JOB_DEFAULT_REQUESTCPUS"},
    {"request_memory", computed, "RequestMemory", "", "JOB_DEFAULT_REQUESTMEMORY"},
    {"request_disk", computed, "RequestDisk", "", "JOB_DEFAULT_REQUESTDISK"},
    {"request_gpus", computed, "RequestGPUs"},
    {"require_gpus", computed, "RequireGPUs"},
    {"gpus_minimum_capability"},
    {"gpus_maximum_capability"},
    {"gpus_minimum_memory"},
    {"gpus_minimum_runtime"},
    {"retry_request_memory", computed, "RetryRequestMemory"},
    {"retry_request_memory_increase"},
    {"retry_request_memory_max"},
    {"image_size", computed, "ImageSize"},
    {"concurrency_limits", computed, "ConcurrencyLimits"},
    {"concurrency_limits_expr", computed, "ConcurrencyLimitsExpr"},

    // The queue.
    {"priority", integer, "JobPrio", "prio"},
    {"hold"},
    {"batch_name", name, "JobBatchName"},
    {"batch_id", name, "JobBatchId"},
    {"description", string, "JobDescription"},
    {"accounting_group", computed, "AcctGroup"},
    {"accounting_group_user", computed, "AcctGroupUser"},
    {"nice_user", computed, "NiceUser"},
    {"max_materialize", computed, "JobMaterializeLimit"},
    {"max_idle", computed, "JobMaterializeMaxIdle", "materialize_max_idle"},
    {"notification", computed, "JobNotification", "", "JOB_DEFAULT_NOTIFICATION"},
    {"notify_user", name, "NotifyUser"},
    {"email_attributes", list, "EmailAttributes"},

    // Policy.
    {"periodic_hold", expression, "PeriodicHold"},
    {"periodic_hold_reason", expression, "PeriodicHoldReason"},
    {"periodic_hold_subcode", expression, "PeriodicHoldSubCode"},
    {"periodic_release", expression, "PeriodicRelease"},
    {"periodic_remove", expression, "PeriodicRemove"},
    {"periodic_vacate", expression, "PeriodicVacate"},
    {"on_exit_remove", computed, "OnExitRemove"},
    {"on_exit_hold", expression, "OnExitHold"},
    {"on_exit_hold_reason", expression, "OnExitHoldReason"},
    {"on_exit_hold_subcode", expression, "OnExitHoldSubCode"},
    {"leave_in_queue", expression, "LeaveJobInQueue"},
    {"max_retries", computed, "JobMaxRetries"},
    {"retry_until"},
    {"success_exit_code", computed, "JobSuccessExitCode"},
    {"allowed_job_duration", amount, "AllowedJobDuration"},
    {"allowed_execute_duration", amount, "AllowedExecuteDuration"},
    {"job_lease_duration", amount, "JobLeaseDuration"},
    {"job_max_vacate_time", amount, "JobMaxVacateTime"},
    {"max_job_retirement_time", computed, "MaxJobRetirementTime"},
    {"next_job_start_delay", amount, "NextJobStartDelay"},
    {"deferral_time", amount, "DeferralTime"},
    {"deferral_window", computed, "DeferralWindow", "cron_window CronWindow"},
    {"deferral_prep_time", computed, "DeferralPrepTime", "cron_prep_time CronPrepTime"},
    {"cron_minute", computed, "CronMinute"},
    {"cron_hour", computed, "CronHour"},
    {"cron_day_of_month", computed, "CronDayOfMonth"},
    {"cron_month", computed, "CronMonth"},
    {"cron_day_of_week", computed, "CronDayOfWeek"},
};

constexpr std::string_view kWithoutEffect[] = {"batch_id", "hold_kill_sig", "next_job_start_delay", "stream_input"};

// A final '_' stands for a family.
constexpr std::string_view kUnsupported =
    "allow_startup_script append_files arc_ aws_ azure_ batch_extra_submit_args batch_project batch_queue "
    "batch_runtime buffer_block_size buffer_files buffer_size checkpoint_destination compress_files container_ "
    "copy_to_spool cuda_version dagman_log delegate_job_gsi_credentials_lifetime docker_ dont_encrypt_ ec2_ encrypt_ "
    "erase_output_and_error_on_restart fetch_files file_remaps gce_ globus_ grid_resource gs_ job_ad_information_attrs "
    "job_machine_attrs job_machine_attrs_history_length keep_claim_idle load_profile local_files manifest manifest_dir "
    "match_list_length mount_under_scratch noop_job noop_job_exit_code noop_job_exit_signal output_destination "
    "output_directory primary_unix_group public_input_files rendezvousdir run_as_owner s3_ scitokens_file "
    "starter_debug "
    "starter_log tool_daemon_ transfer_container transfer_plugins ulog_execute_attrs use_oauth_services use_scitokens "
    "use_x509userproxy vm_ want_io_proxy want_remote_io x509userproxy xen_";

}  // namespace

std::span<const SubmitCommand> submit_commands() { return kCommands; }

std::span<const std::string_view> commands_without_effect() { return kWithoutEffect; }

const SubmitCommand* find_submit_command(std::string_view spelling) {
  static const auto by_spelling = [] {
    std::map<std::string, const SubmitCommand*, CaseLess> map;
    for (const SubmitCommand& command : kCommands) {
      map.emplace(command.name, &command);
      if (!command.attribute.empty()) map.emplace(command.attribute, &command);
      for (std::string& alias : split(command.aliases)) map.emplace(std::move(alias), &command);
    }
    return map;
  }();
  const auto found = by_spelling.find(spelling);
  return found == by_spelling.end() ? nullptr : found->second;
}

bool is_unsupported_command(std::string_view name) {
  static const std::vector<std::string> known = split(kUnsupported);
  return std::any_of(known.begin(), known.end(), [&](const std::string& other) {
    return other.ends_with('_') ? istarts_with(name, other) : iequals(name, other);
  });
}

}  // namespace gleaner::job
