// A vanilla, java or parallel run: inputs in, the program, outputs back. With a shared file system, only the program.
#include <fmt/core.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "job/file_lists.h"
#include "job/parallel.h"
#include "startd/sandbox/homes.h"
#include "startd/starter/disk_usage.h"
#include "startd/starter/job_program.h"
#include "startd/starter/limits.h"
#include "startd/starter/node.h"
#include "startd/starter/universes.h"
#include "startd/transfer/transfer.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

constexpr Duration kProgressInterval = 1s;

Setback setback_of(const TransferFailure& failure) { return {failure.problem, failure.hold}; }

std::string uid_domain_of(const classad::ClassAd& job) {
  const std::string user = job.get_string(attr::kUser).value_or("");
  const std::size_t at = user.rfind('@');
  return at != std::string::npos ? user.substr(at + 1) : job.get_string(attr::kUidDomain).value_or("");
}

class VanillaRun {
 public:
  VanillaRun(Run& run, Workbench& bench) : run_(run), bench_(bench), sandbox_(*bench.sandbox), job_(run.spec().job) {}

  pb::RunEnd carry_out() {
    pb::RunEnd end = prepare_and_execute();
    if (transfer_) run_.count_bytes(transfer_->bytes_sent(), transfer_->bytes_received());
    return end;
  }

 private:
  pb::RunEnd prepare_and_execute() {
    if (const Status made = make_folders(); !made) return end_with({made.error()});
    if (needs_transfer()) {
      if (const auto setback = fetch_inputs()) return end_with(*setback);
    }
    if (::chown(scratch_.c_str(), user_.account.uid, user_.account.gid) != 0) {
      return end_with({system_error("give the job " + scratch_)});
    }
    Result<Program> program = make_program();
    if (!program) return end_with({program.error(), job::HoldCode::failed_to_create_process});
    if (universe_of(job_) == job::Universe::java && !bench_.workstation.java) {
      return end_with({{.cause = "this workstation has no Java"}});
    }
    if (job::is_parallel(job_)) {
      if (const auto end = node_.emplace(run_, bench_).join_others(*program, user_, transfer_ != nullptr)) return *end;
    }
    for (bool again = false;; again = true) {
      if (!run_.await_clearance()) return evicted(again);
      program->keep_output = again || transfer_;
      if (const auto setback = start(*program, again)) return end_with(*setback);
      const std::optional<Ending> ending = watch();
      if (run_.cancelled()) return evicted();
      if (!ending) return end_with({{.cause = "the job's gleaner-init was killed"}});
      // Whatever its status: few programs check every write.
      if (transfer_ && is_nearly_full(scratch_)) {
        if (const auto own = filled_disk(run_.spec().slot, disk_kib_of(own_dirs(), {}))) return end_with(*own);
        return end_with({{.cause = fmt::format("the job {}, but this workstation's disk is full, so its files may be "
                                               "cut short",
                                               ending->exit.describe())}});
      }
      if (node_ && node_->failed_to_serve() && !run_.was_told_to_leave()) {
        return end_with({{.cause = "gleaner-rsh " + ending->exit.describe()}});
      }
      if (!asks_for_checkpoint(ending->exit)) return run_.was_told_to_leave() ? leave() : finish(*ending);
      if (const auto setback = save(Transfer::Saving::checkpoint)) return end_with(*setback);
    }
  }

  const Account* find_submitter() {
    if (!run_.spec().trusted_submit_host || !iequals(uid_domain_of(job_), bench_.workstation.uid_domain))
      return nullptr;
    const std::string owner = job_.get_string(attr::kOwner).value_or("");
    if (!bench_.submitter || bench_.submitter->name != owner) {
      Result<Account> account = find_account(owner);
      if (!account) return nullptr;
      bench_.submitter = std::move(*account);
    }
    const uid_t uid = bench_.submitter->uid;
    const bool allowed = bench_.workstation.sandboxes->changes_user() ? uid >= kFirstPersonsUid : uid == ::geteuid();
    return allowed ? &*bench_.submitter : nullptr;
  }

  Status make_folders() {
    if (const Account* submitter = find_submitter()) {
      user_ = {.account = *submitter, .is_submitter = true};
    } else {
      TRY_ASSIGN(user_, sandbox_.stranger());
    }
    // Ours until the inputs are in, as a submitter's other processes could swap files under the transfer.
    TRY_ASSIGN(scratch_, sandbox_.lend_job_dir(kScratchName, {.uid = ::geteuid(), .gid = ::getegid()}));
    run_.measure_disk_of(own_dirs());
    TRY(sandbox_.write_job_file("job.ad", classad::to_long(job_), user_));
    return sandbox_.write_job_file("machine.ad", classad::to_long(run_.spec().slot), user_);
  }

  std::vector<std::string> own_dirs() const { return {scratch_, join_path(sandbox_.dir(), "tmp")}; }
  std::string scratch_as_seen() const { return join_path(sandbox_.dir_seen_by(user_), kScratchName); }

  bool needs_transfer() const {
    const std::string mode = job_.get_string(attr::kShouldTransferFiles).value_or("IF_NEEDED");
    if (!user_.is_submitter || iequals(mode, "YES")) return true;
    if (iequals(mode, "NO")) return false;
    const auto is_url = [](const std::string& name) { return !job::url_scheme_of(name).empty(); };
    return std::ranges::any_of(job::file_list_of(job_, attr::kTransferInput), is_url) ||
           !iequals(job_.get_string(attr::kFileSystemDomain).value_or(""), bench_.workstation.file_system_domain);
  }

  std::optional<Setback> fetch_inputs() {
    Result<Fd> scratch = open_file(scratch_, O_RDONLY | O_DIRECTORY);
    if (!scratch) return Setback{scratch.error()};
    scratch_dir_ = std::move(*scratch);
    TransferSetup setup{
        .scratch = scratch_dir_.get(),
        .scratch_as_seen = scratch_as_seen(),
        .hidden_dirs = sandbox_.dirs_hidden_from(user_),
        .cache = bench_.workstation.inputs.get(),
        .submitter = fmt::format("{}@{}", bench_.route.user, bench_.route.address.text()),
        .progress = [this] { tell_of_progress(); },
        .cancelled = [this] { return run_.cancelled(); },
    };
    if (bench_.workstation.sandboxes->changes_user()) setup.owner = user_.account;
    transfer_ = std::make_unique<Transfer>(*bench_.link, job_, std::move(setup));
    return logged(pb::Report::INPUT_STARTED, pb::Report::INPUT_FINISHED, [this] { return transfer_->fetch_inputs(); });
  }

  std::optional<Setback> logged(pb::Report::Transfer started, pb::Report::Transfer finished,
                                const std::function<TransferOutcome()>& transfer) {
    tell(started);
    next_progress_ = BootClock::now() + kProgressInterval;
    const TransferOutcome failure = transfer();
    next_progress_ = Time::max();
    if (failure) return setback_of(*failure);
    tell(finished);
    return std::nullopt;
  }

  void tell_of_progress() {
    if (BootClock::now() < next_progress_) return;
    next_progress_ = BootClock::now() + kProgressInterval;
    run_.count_bytes(transfer_->bytes_sent(), transfer_->bytes_received());
    run_.report({});
  }

  void tell(pb::Report::Transfer event) {
    pb::Report report;
    report.set_transfer(event);
    run_.report(std::move(report));
  }

  Result<Program> make_program() {
    const std::string top = sandbox_.dir_seen_by(user_);
    const std::string scratch = scratch_as_seen();
    const JobPlaces places{scratch, user_.is_submitter ? user_.account.home : scratch, join_path(top, "job.ad"),
                           join_path(top, "machine.ad")};
    TRY_ASSIGN(Program program, program_of(job_, run_.spec().slot, places));
    std::vector<std::string> jars;
    if (transfer_) {
      use_transferred_files(program, scratch);
      jars = transfer_->files().jars;
    } else {
      for (const std::string& jar : split(job_.get_string(attr::kJarFiles).value_or(""), ",")) {
        jars.emplace_back(trim(jar));
      }
    }
    if (universe_of(job_) == job::Universe::java && bench_.workstation.java) {
      TRY(run_with_java(program, *bench_.workstation.java, job_, jars));
    }
    program.environment.push_back("_CONDOR_JOB_IWD=" + program.dir);
    program.most_threads = run_.limits().thread_bound();
    show_own_gpus(program);
    return program;
  }

  void show_own_gpus(Program& program) const {
    GpuView view = bench_.workstation.gpus.view_of(assigned_gpus(run_.spec().slot),
                                                   bench_.workstation.sandboxes->has_namespaces());
    program.hidden_files = std::move(view.hidden_nodes);
    const std::string none = "CUDA_VISIBLE_DEVICES=";
    std::ranges::replace(program.environment, none, none + view.cuda_visible_devices);
  }

  // A stream that is not transferred is a file of this machine if its path is whole, and of the scratch folder if not.
  void use_transferred_files(Program& program, const std::string& scratch) const {
    const JobFiles& files = transfer_->files();
    const auto place = [&](const std::string& transferred, const classad::Name& name) {
      const std::string path = transferred.empty() ? job_.get_string(name).value_or("") : transferred;
      return path.empty() ? "/dev/null" : join_path(scratch, path);
    };
    program.dir = scratch;
    program.path = program.argv[0] = place(files.executable, attr::kCmd);
    program.input = place(files.input, attr::kIn);
    program.output = place(files.output, attr::kOut);
    program.error = place(files.error, attr::kErr);
  }

  std::optional<Setback> start(const Program& program, bool again) {
    Result<Launched> launched = sandbox_.launch(program, user_);
    if (node_) node_->let_go_of_listener();
    if (!launched) return Setback{launched.error()};
    if (auto setback = run_.start(std::move(*launched))) return setback;
    run_.guard({.owns_shared_memory = sandbox_.hides_from(user_) ||
                                      (program.own_shared_memory && bench_.workstation.sandboxes->has_namespaces())});
    if (!again) {
      run_.show({user_.account, on_this_machine(program.dir), on_this_machine(program.output),
                 on_this_machine(program.error)});
      run_.announce(scratch_, transfer_ && transfer_->files().from_checkpoint);
    }
    run_.enter(Run::Stage::executing);
    return std::nullopt;
  }

  // For a peek. What else a job with hidden folders names is out of a peek's reach.
  std::string on_this_machine(const std::string& path) const {
    if (user_.is_submitter) return path;
    const std::string scratch = scratch_as_seen();
    return path == scratch || parent_of(path) == scratch ? scratch_ + path.substr(scratch.size()) : "/dev/null";
  }

  std::optional<Ending> watch() {
    int streams = transfer_ ? transfer_->stream_event() : -1;
    for (Run::Woken woken{}; (woken = run_.wait(streams)) != Run::Woken::ended;) {
      if (woken == Run::Woken::told_to_finish) return node_->finish();
      if (const TransferOutcome failure = transfer_->stream()) {
        run_.abandon(setback_of(*failure));
        streams = -1;
      }
    }
    return run_.collect();
  }

  bool asks_for_checkpoint(const Exit& exit) const {
    if (node_) return false;
    const bool by_signal = job_.get_bool(attr::kSuccessCheckpointExitBySignal).value_or(false);
    const auto code = job_.get_int(by_signal ? attr::kSuccessCheckpointExitSignal : attr::kSuccessCheckpointExitCode);
    return exit.by_signal == by_signal && code == exit.code;
  }

  std::optional<Setback> save(Transfer::Saving why) {
    if (!transfer_) return std::nullopt;
    return logged(pb::Report::OUTPUT_STARTED, pb::Report::OUTPUT_FINISHED, [&] { return transfer_->save(why); });
  }

  pb::RunEnd leave() {
    if (!transfer_ || node_ || !transfer_->saves_on_eviction()) return evicted();
    const auto setback = save(Transfer::Saving::eviction);
    if (setback && !run_.cancelled()) run_.note("The job's files were not saved: " + one_line(setback->problem));
    return evicted(!setback);
  }

  pb::RunEnd finish(const Ending& ending) {
    pb::RunEnd end = exited(ending);
    if (!transfer_) return end;
    const bool succeeded =
        !ending.exit.by_signal && ending.exit.code == job_.get_int(attr::kJobSuccessExitCode).value_or(0);
    const bool stopped_by_us = node_ && node_->was_finished();
    const bool wanted =
        succeeded || stopped_by_us || !iequals(job_.get_string(attr::kWhenToTransferOutput).value_or(""), "ON_SUCCESS");
    std::optional<Setback> setback = logged(pb::Report::OUTPUT_STARTED, pb::Report::OUTPUT_FINISHED, [&] {
      return transfer_->send_outputs(wanted ? Transfer::Outputs::all : Transfer::Outputs::streams_only);
    });
    if (setback && !setback->hold) return end_with(*setback);
    if (setback) {
      setback->problem.cause = fmt::format("the program {}, and {}", ending.exit.describe(), setback->problem.cause);
      end.MergeFrom(end_with(*setback));
    }
    end.set_staged_outputs(transfer_->staged_outputs());
    return end;
  }

  Run& run_;
  Workbench& bench_;
  Sandbox& sandbox_;
  const classad::ClassAd& job_;
  JobUser user_;
  std::string scratch_;
  Fd scratch_dir_;
  std::unique_ptr<Transfer> transfer_;
  std::optional<ParallelNode> node_;
  Time next_progress_ = Time::max();
};

}  // namespace

void run_vanilla(Run& run, Workbench& bench) {
  VanillaRun vanilla(run, bench);
  bench.sandbox->keep(run.end(vanilla.carry_out()));
}

}  // namespace gleaner::startd
