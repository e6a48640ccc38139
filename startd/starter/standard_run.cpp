// A standard run: the job starts or resumes with the submit host's files as its root, and leaves by a checkpoint.
#include <fmt/core.h>
#include <sys/stat.h>

#include <thread>

#include "base/files.h"
#include "base/log.h"
#include "base/steps.h"
#include "base/text.h"
#include "job/attributes.h"
#include "job/resumption.h"
#include "startd/criu/waits.h"
#include "startd/images/images.h"
#include "startd/redirect/redirected_root.h"
#include "startd/starter/disk_usage.h"
#include "startd/starter/local_files.h"
#include "startd/starter/universes.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;
using job::HoldCode;
using Fate = Run::Fate;
using Stage = Run::Stage;

constexpr Duration kTimeToFreeze = 60s;
constexpr Duration kLongestNudge = 3s;
constexpr uid_t kNobody = 65534;

// Among a checkpoint's files: what a restore must know of the sandbox that was dumped.
struct SandboxFacts {
  static constexpr const char* kFile = "gleaner-sandbox";
  static constexpr std::int64_t kFormat = 1;

  uid_t inner_id = 0;
  ino_t report_pipe = 0;

  Status write(const std::string& images) const {
    return write_file(join_path(images, kFile), fmt::format("{} {} {}\n", kFormat, inner_id, report_pipe), 0600);
  }

  static Result<SandboxFacts> read(const std::string& images) {
    TRY_ASSIGN(const std::string text, read_file(join_path(images, kFile)));
    const auto words = split(text);
    if (words.size() != 3 || parse_int(words[0]) != kFormat) {
      return Diagnostic{"the checkpoint is of a newer format", "upgrade Gleaner on this workstation"};
    }
    return SandboxFacts{static_cast<uid_t>(parse_int(words[1]).value_or(kNobody)),
                        static_cast<ino_t>(parse_int(words[2]).value_or(0))};
  }
};

Diagnostic while_trying(std::string_view action, Diagnostic problem) {
  problem.cause = fmt::format("cannot {}: {}", action, problem.cause);
  return problem;
}

// The workstation may well be to blame, and to call the job finished would delete its checkpoints.
Setback failure_on_full_disk(const Exit& exit) {
  return {{fmt::format("the job {}, and the workstation's disk is full, which holds its /tmp", exit.describe()),
           "release the job, which then goes back to its last checkpoint"},
          HoldCode::checkpoint_error};
}

Setback unsaved_files(const Diagnostic& problem) {
  Setback setback{while_trying("save the job's files", problem)};
  if (problem.code == ENOSPC || problem.code == EDQUOT || problem.code == EFBIG) {
    setback.hold = HoldCode::transfer_output_error;  // Another run would only meet the same full disk.
    setback.problem.remedy = "make room there and release the job, which then goes back to its last checkpoint";
  }
  return setback;
}

// The schedd tries the job on other workstations, and holds it with this code if they do no better.
pb::RunEnd failed_restore(const Diagnostic& problem) {
  pb::RunEnd end = end_with({while_trying("restore the job's checkpoint", problem)});
  end.set_hold_code(static_cast<std::int32_t>(HoldCode::checkpoint_error));
  return end;
}

class StandardRun {
 public:
  StandardRun(Run& run, Workbench& bench)
      : run_(run),
        bench_(bench),
        sandbox_(*bench.sandbox),
        job_(run.spec().job),
        images_(*bench.link, bench.workstation.credentials, job_.get_string(attr::kGlobalJobId).value_or(""),
                run.spec().run),
        files_link_(bench.route) {
    files_link_.begin(run.spec().run);
  }

  pb::RunEnd carry_out() {
    const Run::CancelHook hook(run_, [this] { files_link_.cancel(); });
    pb::RunEnd end = prepare_and_execute();
    run_.count_bytes(bytes_sent_, bytes_received_);
    return end;
  }

 private:
  pb::RunEnd prepare_and_execute() {
    if (!bench_.workstation.criu) return end_with({{.cause = bench_.workstation.checkpointing_problem}});
    if (!assigned_gpus(run_.spec().slot).empty()) {
      return end_with({{"a standard job can't use a GPU, as no checkpoint holds one's state", "use universe = vanilla"},
                       HoldCode::checkpoint_error});
    }
    if (const Status made = make_folders(); !made) return end_with({made.error()});
    Result<std::optional<Checkpoint>> checkpoint = fetch_checkpoint();
    if (!checkpoint && checkpoint.error().code == ENOTSUP) {
      pb::RunEnd end = failed_restore(checkpoint.error());
      if (corrected_platform_) end.clear_hold_code();
      return end;
    }
    if (!checkpoint) return end_with({while_trying("fetch the job's checkpoint", checkpoint.error())});
    reach_step("fetched");
    if (const auto setback = mount_root(*checkpoint)) return end_with(*setback);
    reach_step("rolled-back");

    const Run::CancelHook hook(run_, [this] { root_->abort(); });
    if (!run_.await_clearance()) return evicted();
    if (!*checkpoint) {
      if (const auto setback = start_afresh()) return end_with(*setback);
    } else if (const Status restored = restore(); !restored) {
      return failed_restore(restored.error());
    }
    reach_step("restored");
    run_.guard({.was_restored = checkpoint->has_value()});
    run_.announce(local_->dir(), checkpoint->has_value());
    run_.enter(Stage::executing);
    reach_step("running");
    return watch();
  }

  Status make_folders() {
    if (!bench_.has_own_mounts) TRY(take_own_mount_namespace());
    bench_.has_own_mounts = true;
    TRY_ASSIGN(user_, sandbox_.stranger());
    // The job reads the submit host's /etc/passwd, so with this id it finds its submitter's name there.
    user_.inner_id = bench_.route.user != 0 ? bench_.route.user : kNobody;
    TRY_ASSIGN(local_, LocalFiles::create(sandbox_, user_));
    run_.measure_disk_of({join_path(local_->dir(), "tmp"), join_path(local_->dir(), "shm")});
    TRY_ASSIGN(mount_point_, sandbox_.make_job_dir("files", {}));
    TRY_ASSIGN(criu_dir_, sandbox_.make_job_dir("criu", {}));
    images_dir_ = join_path(criu_dir_, "images");
    return {};
  }

  Result<Fd> make_empty_images_dir() const {
    TRY(remove_tree(images_dir_));
    TRY(make_dirs(images_dir_, 0700));
    return open_file(images_dir_, O_RDONLY | O_DIRECTORY);
  }

  // The schedd may not have heard of the newest checkpoint. Once told, it sends the job to no other such processor, so
  // this need not count as a failed restore.
  Status check_processor(const Checkpoint& checkpoint) {
    const std::string& platform = checkpoint.facts.platform;
    const auto lacking = job::lacking_for(platform, bench_.workstation.abilities);
    if (lacking.empty()) return {};
    corrected_platform_ = job_.get_string(attr::kLastCheckpointPlatform) != platform;
    if (corrected_platform_) {
      pb::Report report;
      report.mutable_checkpointed()->set_platform(platform);
      run_.report(std::move(report));
    }
    return Diagnostic{.cause = "this workstation's processor lacks " + printable(join(lacking, " ")), .code = ENOTSUP};
  }

  // Downloads the newest checkpoint that is signed and whole.
  Result<std::optional<Checkpoint>> fetch_checkpoint() {
    TRY_ASSIGN(std::vector<Checkpoint> checkpoints, images_.list());
    for (Checkpoint& checkpoint : checkpoints) {
      if (checkpoint.usable) {
        TRY(check_processor(checkpoint));
        TRY_ASSIGN(const Fd dir, make_empty_images_dir());
        checkpoint.usable = images_.download(checkpoint, dir.get());
      }
      if (checkpoint.usable) {
        if (&checkpoint != &checkpoints.front()) TRY(images_.fall_back_to(checkpoint));
        bytes_received_ += checkpoint.image_bytes;
        return std::optional(std::move(checkpoint));
      }
      if (checkpoint.usable.error().code != EBADMSG) return checkpoint.usable.error();  // It may do elsewhere.
      run_.note("A checkpoint was refused, so the job goes further back: " + one_line(checkpoint.usable.error()));
      refused_checkpoint_ = true;
    }
    return std::optional<Checkpoint>();
  }

  std::optional<Setback> mount_root(const std::optional<Checkpoint>& checkpoint) {
    RedirectOptions options{
        .mount_point = mount_point_,
        .job_uid = user_.account.uid,
        .job_gid = user_.account.gid,
        .root_uid = user_.ids->root(),
        .root_gid = user_.ids->root(),
        .cache = bench_.workstation.contents.get(),
        .cache_scope = job_.get_string(attr::kUser).value_or(""),
        .on_note = [this](const std::string& text) { run_.note(text); },
        .on_failure = [this](const Diagnostic& problem) { run_.abandon({problem}); },
        .cancel_calls = [this] { files_link_.cancel(); },
    };
    if (checkpoint) options.resume = FileSnapshot{checkpoint->facts.epoch, checkpoint->facts.files_state};
    auto root = RedirectedRoot::start(files_link_, std::move(options));
    if (root) {
      root_ = std::move(*root);
      return std::nullopt;
    }
    if (is_file_conflict(root.error())) return Setback{root.error(), HoldCode::file_conflict};
    if (is_bad_job_path(root.error())) return Setback{root.error(), HoldCode::iwd_error};
    if (refused_checkpoint_ && !checkpoint) {
      return Setback{while_trying("start afresh, with no good checkpoint left", root.error()),
                     HoldCode::checkpoint_error};
    }
    return Setback{root.error()};
  }

  std::optional<Setback> start_afresh() {
    Result<Program> program = program_of(job_, run_.spec().slot, LocalFiles::places());
    if (!program) return Setback{program.error(), HoldCode::failed_to_create_process};
    program->most_threads = run_.limits().thread_bound();
    const Status filled = local_->fill_afresh(bench_.workstation.sandboxes->init_program(), job_, run_.spec().slot);
    if (!filled) return Setback{filled.error()};
    Result<Launched> launched = sandbox_.launch(
        *program, user_, local_->tree(mount_point_, root_->under_tmp(), {program->output, program->error}));
    if (!launched) return Setback{launched.error()};
    return run_.start(std::move(*launched));
  }

  CriuJob criu_job() const {
    return {images_dir_,    criu_dir_,         local_->mounts(root_->under_tmp()),
            user_.inner_id, sandbox_.cgroup(), run_.cancel_event()};
  }

  Status restore() {
    TRY_ASSIGN(const SandboxFacts facts, SandboxFacts::read(images_dir_));
    user_.inner_id = facts.inner_id;
    TRY(local_->unpack_from(images_dir_));
    TRY_ASSIGN(Pipe reports, make_report_pipe(user_));
    const Restore restore{.root = mount_point_,
                          .host_root = user_.ids->root(),
                          .host_job = user_.ids->job(),
                          .old_pipe = facts.report_pipe,
                          .new_pipe = reports.write.get()};
    TRY_ASSIGN(Child init, bench_.workstation.criu->restore(criu_job(), restore));
    run_.adopt(std::make_unique<JobProcesses>(std::move(init), std::move(reports.read), sandbox_.cgroup(), true));
    discard_images();
    return {};
  }

  void discard_images() const {
    if (const Status removed = remove_tree(images_dir_); !removed) log::warning("{}", one_line(removed.error()));
  }

  pb::RunEnd watch() {
    while (run_.wait() == Run::Woken::checkpoint) {
      run_.enter(Stage::dumping);
      reach_step("freezing");
      const Result<CheckpointFacts> captured = capture();
      if (!captured && run_.processes().has_ended()) break;  // It got there before the freeze.
      if (!captured) discard_images();                       // They may have filled the disk that the job needs.
      const bool leaving = run_.enter(Stage::executing) != Fate::stay;
      if (leaving) run_.processes().kill();  // The owner has the memory back while the images travel.
      reach_step("thawed");
      const Status stored = captured ? store(*captured) : captured.error();
      if (!captured && !leaving) abandon_if_writes_are_lost();
      if (!stored) tell_of_failure(stored.error(), leaving);
      reach_step("checkpoint-over");
      if (leaving) {
        root_->abort();  // A process can't die while it waits for the shadow.
        run_.collect();
        return evicted(static_cast<bool>(stored));
      }
      discard_images();
    }
    const std::optional<Ending> ending = run_.collect();
    if (run_.cancelled()) return evicted();
    if (!ending) return end_with({{.cause = "the job's gleaner-init was killed"}});
    reach_step("exited");
    const Status durable = root_->finish();
    reach_step("files-saved");
    if (!durable) return end_with(unsaved_files(durable.error()));
    if (!ending->exit.success() && is_nearly_full(local_->dir())) return end_with(failure_on_full_disk(ending->exit));
    return exited(*ending);
  }

  // No later checkpoint could be made, and no result would count.
  void abandon_if_writes_are_lost() {
    if (const Status durable = root_->finish(); !durable) run_.abandon(unsaved_files(durable.error()));
  }

  Status await_freeze() const {
    const Time deadline = BootClock::now() + kTimeToFreeze;
    while (!sandbox_.cgroup()->wait_until_frozen(100ms)) {
      if (run_.cancelled() || run_.processes().has_ended()) break;
      // How long a job may take to leave is for the startd to say.
      if (BootClock::now() >= deadline && run_.fate() == Fate::stay) {
        return Diagnostic{.cause = "the job did not freeze, as it is waiting for the submit host"};
      }
    }
    if (run_.cancelled() || run_.processes().has_ended()) return system_error("freeze the job", ECANCELED);
    return {};
  }

  // CRIU would wait for ever for a parent that is waiting for its frozen child to exec.
  Status freeze_for_dump() {
    for (Duration pause = 1ms; pause < kLongestNudge; pause *= 2) {
      TRY(await_freeze());
      if (!run_.processes().has_unstoppable_thread()) return {};
      restart_sleeps(*sandbox_.cgroup());  // After a thaw, most could no longer be told from other calls.
      run_.enter(Stage::nudging);
      std::this_thread::sleep_for(pause);
      run_.enter(Stage::dumping);
    }
    return Diagnostic{.cause = "a process of the job stays between vfork and exec"};
  }

  // Memory and files, as they are at one instant.
  Result<CheckpointFacts> capture() {
    TRY(freeze_for_dump());
    reach_step("frozen");
    run_.measure();
    TRY(make_empty_images_dir());
    FileSnapshot snapshot;
    const Status dumped = bench_.workstation.criu->dump(criu_job(), run_.processes().init_pid(), [&]() -> Status {
      TRY_ASSIGN(snapshot, save_files());
      return {};
    });
    run_.restate_freezer();
    // CRIU has no room to log that.
    if (!dumped && is_nearly_full(criu_dir_)) return Diagnostic{.cause = "this workstation's disk is full"};
    TRY(dumped);
    TRY(await_freeze());  // CRIU thaws the cgroup for its own work, and freezes it again before it lets go.
    reach_step("captured");
    return CheckpointFacts{snapshot.epoch, std::move(snapshot.state),
                           bench_.workstation.abilities.get_string(attr::kCheckpointPlatform).value_or("")};
  }

  Result<FileSnapshot> save_files() {
    reach_step("dumped");
    struct stat pipe{};
    if (::fstat(run_.processes().end_event(), &pipe) != 0) return system_error("look at a pipe");
    TRY((SandboxFacts{user_.inner_id, pipe.st_ino}.write(images_dir_)));
    TRY(local_->pack_into(images_dir_));
    reach_step("packed");
    return root_->snapshot();
  }

  Status store(const CheckpointFacts& facts) {
    TRY_ASSIGN(const Fd dir, open_file(images_dir_, O_RDONLY | O_DIRECTORY));
    TRY_ASSIGN(const Uploaded uploaded, images_.upload(dir.get(), facts));
    reach_step("uploaded");
    bytes_sent_ += uploaded.sent_bytes;
    run_.count_bytes(bytes_sent_, bytes_received_);
    last_failure_.clear();
    pb::Report report;
    report.mutable_checkpointed()->set_image_bytes(uploaded.image_bytes);
    report.mutable_checkpointed()->set_platform(facts.platform);
    run_.report(std::move(report));
    reach_step("reported");
    if (uploaded.oldest_epoch == facts.epoch) return {};  // The only checkpoint's fallback is the job's start.
    // A failure here only keeps some undo records for longer.
    if (const Status forgot = root_->forget_before(uploaded.oldest_epoch); !forgot && !run_.cancelled()) {
      log::warning("{}", one_line(forgot.error()));
    }
    return {};
  }

  // A job that can never be dumped is told so once, and not at each period.
  void tell_of_failure(const Diagnostic& problem, bool leaving) {
    const std::string failure = one_line(problem);
    if (run_.cancelled() || (std::exchange(last_failure_, failure) == failure && !leaving)) return;
    run_.note(fmt::format("The job could not be checkpointed, and {}: {}",
                          leaving ? "loses its work since it last was" : "goes on", failure));
  }

  Run& run_;
  Workbench& bench_;
  Sandbox& sandbox_;
  const classad::ClassAd& job_;
  Images images_;
  wire::ShadowLink files_link_;
  JobUser user_;
  std::string mount_point_, criu_dir_, images_dir_;
  std::unique_ptr<LocalFiles> local_;
  std::unique_ptr<RedirectedRoot> root_;
  bool refused_checkpoint_ = false;
  bool corrected_platform_ = false;
  std::string last_failure_;
  std::uint64_t bytes_sent_ = 0, bytes_received_ = 0;
};

}  // namespace

void run_standard(Run& run, Workbench& bench) {
  bench.sandbox->keep(nullptr);  // A dump takes all that is in the cgroup.
  StandardRun standard(run, bench);
  run.end(standard.carry_out());
}

}  // namespace gleaner::startd
