#include "startd/transfer/transfer.h"

#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <thread>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "job/file_lists.h"
#include "job/parallel.h"
#include "startd/transfer/receiver.h"
#include "startd/transfer/sender.h"

namespace gleaner::startd {
namespace {

namespace attr = job::attr;

constexpr int kAttempts = 3;
// A job that prints without pause would otherwise cost the submit host a request for each line.
constexpr Duration kStreamSpacing = 20ms;
constexpr std::array<std::string_view, 5> kNeverOutput{".job.ad", ".machine.ad", ".update.ad", "_condor_stdout",
                                                       "_condor_stderr"};

// Standard output or error. It is held open, so whatever the job does to its name, what the job printed comes back.
struct Capture {
  std::string name;
  pb::Piece::Origin origin;
  bool streamed = false;
  Fd file;
  std::optional<std::uint64_t> streamed_bytes;
  std::string streamed_tail;  // The last of those bytes.
};

Result<std::string> tail_before(int file, std::uint64_t end) {
  const std::uint64_t size = std::min<std::uint64_t>(end, 4096);
  return read_at(file, size, end - size);
}

using Stamp = std::tuple<ino_t, off_t, std::time_t, long>;
Stamp stamp_of(const struct stat& info) {
  return {info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec};
}

pb::Piece label(pb::Piece::Origin origin, const std::string& path = {}, std::uint32_t item = 0) {
  pb::Piece piece;
  piece.set_origin(origin);
  piece.set_path(path);
  piece.set_item(item);
  return piece;
}

}  // namespace

class Transfer::State {
 public:
  State(wire::ShadowCalls& shadow, const classad::ClassAd& job, TransferSetup setup)
      : session{shadow, job, std::move(setup)} {}

  // ESTALE means that something changed under the transfer, so it starts again.
  TransferOutcome attempt(job::HoldCode hold, Status (State::*step)()) {
    for (int attempts = 1;; ++attempts) {
      hold_ = hold;
      session.workstation_at_fault = false;
      const Status outcome = (this->*step)();
      if (outcome) return std::nullopt;
      const int code = outcome.error().code;
      if (code == ECANCELED || session.workstation_at_fault) return TransferFailure{outcome.error(), std::nullopt};
      if (code != ESTALE || attempts == kAttempts) return TransferFailure{outcome.error(), hold_};
      stream_boot_.clear();
      for (Capture& capture : captures_) capture.streamed_bytes.reset();
    }
  }

  Status fetch_inputs() {
    InputReceiver receiver(session);
    Status received = receiver.receive_all(files);
    if (receiver.too_large()) hold_ = job::HoldCode::input_too_large;
    TRY(received);
    TRY(open_captures());
    TRY_ASSIGN(auto present, top_level_files());
    inputs_ = std::move(present);
    for (const std::string& name : receiver.saved_names()) inputs_.erase(name);
    return {};
  }

  Status stream() {
    std::this_thread::sleep_for(last_streamed_ + kStreamSpacing - BootClock::now());
    last_streamed_ = BootClock::now();
    std::array<char, 4096> events;
    while (::read(stream_event.get(), events.data(), events.size()) == static_cast<ssize_t>(events.size())) {
    }
    PieceSender sender(session, 0, stream_boot_);
    for (Capture& capture : captures_) {
      if (capture.streamed) TRY(send_capture(sender, capture));
    }
    TRY(sender.flush());
    stream_boot_ = sender.boot();
    return sender.problem() ? Status(*sender.problem()) : Status();
  }

  Status save_checkpoint() { return save(true); }
  Status save_at_eviction() { return save(false); }
  Status send_all() { return send_outputs(true); }
  Status send_streams() { return send_outputs(false); }

  TransferSession session;
  JobFiles files;
  Fd stream_event;
  std::string staged_outputs;

 private:
  Status open_captures() {
    const job::OutputStreams streams = job::output_streams_of(session.job);
    captures_.clear();
    if (!streams.output.path.empty()) {
      files.output = "_condor_stdout";
      captures_.push_back({files.output, pb::Piece::STANDARD_OUTPUT, streams.output.streamed});
    }
    if (streams.joined) files.error = files.output;
    if (!streams.error.path.empty()) {
      files.error = "_condor_stderr";
      captures_.push_back({files.error, pb::Piece::STANDARD_ERROR, streams.error.streamed});
    }
    const std::optional<Account>& owner = session.setup.owner;
    for (Capture& capture : captures_) {
      auto file = open_beneath(session.setup.scratch, capture.name, O_RDONLY | O_CREAT);
      if (!file) return session.local_failure("make " + capture.name, file.error().code);
      capture.file = std::move(*file);
      if (owner && ::fchown(capture.file.get(), owner->uid, owner->gid) != 0) {
        return session.local_failure("make " + capture.name, errno);
      }
    }
    return std::ranges::any_of(captures_, &Capture::streamed) ? watch_streams() : Status();
  }

  Status watch_streams() {
    stream_event.reset(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    const auto watch = [&](const Capture& capture) {
      const std::string path = fmt::format("/proc/self/fd/{}", capture.file.get());
      return !capture.streamed || ::inotify_add_watch(stream_event.get(), path.c_str(), IN_MODIFY) >= 0;
    };
    if (stream_event && std::ranges::all_of(captures_, watch)) return {};
    // A user may have few inotify instances, and a big machine runs more jobs than that.
    stream_event.reset(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    const itimerspec twice_a_second{{0, 500'000'000}, {0, 500'000'000}};
    if (stream_event && ::timerfd_settime(stream_event.get(), 0, &twice_a_second, nullptr) == 0) return {};
    return session.local_failure("watch the output", errno);
  }

  Status send_capture(PieceSender& sender, Capture& capture) {
    struct stat info{};
    if (::fstat(capture.file.get(), &info) != 0) return session.local_failure("read " + capture.name, errno);
    if (!capture.streamed) return sender.send_range(capture.file.get(), 0, info, label(capture.origin));
    const auto size = static_cast<std::uint64_t>(info.st_size);
    const std::uint64_t sent = capture.streamed_bytes.value_or(0);
    // In this order, a rewrite at any moment shows either now or the next time.
    auto tail = tail_before(capture.file.get(), size);
    const auto old_tail = tail ? tail_before(capture.file.get(), sent) : tail;
    if (!old_tail) return session.local_failure("read " + capture.name, old_tail.error().code);
    const bool continues = capture.streamed_bytes && sent <= size && *old_tail == capture.streamed_tail;
    if (continues && sent == size) return {};
    capture.streamed_bytes = size;
    capture.streamed_tail = std::move(*tail);
    return sender.send_range(capture.file.get(), continues ? sent : 0, info, label(capture.origin));
  }

  Result<std::map<std::string, Stamp>> top_level_files() {
    const auto names = list_dir(session.setup.scratch);
    if (!names) return session.local_failure("list the files", names.error().code);
    std::map<std::string, Stamp> stamps;
    for (const std::string& name : *names) {
      if (std::ranges::count(kNeverOutput, name) != 0) continue;
      const auto entry = find_in_scratch(session.setup, name);
      if (entry && S_ISREG(entry->info.st_mode)) stamps[name] = stamp_of(entry->info);
      const int code = entry ? 0 : entry.error().code;
      if (code == EMFILE || code == ENFILE || code == ENOMEM || code == EIO) {
        return session.local_failure("open " + printable(name), code);
      }
    }
    return stamps;
  }

  Result<std::vector<std::string>> changed_files() {
    TRY_ASSIGN(const auto present, top_level_files());
    std::vector<std::string> names;
    for (const auto& [name, stamp] : present) {
      const auto input = inputs_.find(name);
      if (name != files.executable && (input == inputs_.end() || input->second != stamp)) names.push_back(name);
    }
    return names;
  }

  // The files that the job lists for a checkpoint, or else all that it has written or lists as output.
  Result<std::vector<std::string>> files_to_save() {
    if (auto listed = job::file_list_of(session.job, attr::kTransferCheckpoint); !listed.empty()) return listed;
    TRY_ASSIGN(std::vector<std::string> names, changed_files());
    for (const std::string& name : job::file_list_of(session.job, attr::kTransferOutput)) {
      if (std::ranges::count(names, name) == 0 && find_in_scratch(session.setup, name)) names.push_back(name);
    }
    return names;
  }

  Status save(bool at_checkpoint) {
    TRY_ASSIGN(const std::vector<std::string> names, files_to_save());
    const auto missing = [&](const std::string& name) { return !find_in_scratch(session.setup, name); };
    // Evicted before it had written a whole checkpoint: the last one stands.
    if (!at_checkpoint && std::ranges::any_of(names, missing)) return {};

    PieceSender sender(session, ++saves_);
    for (const std::string& name : names) {
      const std::string path = normal_path(name);
      TRY(sender.send_tree(name, label(pb::Piece::SCRATCH, path == "." ? "" : path)));
    }
    for (const Capture& capture : captures_) {
      struct stat info{};
      if (::fstat(capture.file.get(), &info) != 0) return session.local_failure("read " + capture.name, errno);
      TRY(sender.send_range(capture.file.get(), 0, info, label(pb::Piece::SCRATCH, capture.name)));
    }
    TRY(sender.finish());
    return sender.problem() ? Status(*sender.problem()) : Status();
  }

  Status send_outputs(bool all) {
    staged_outputs.clear();
    PieceSender sender(session, 0, stream_boot_);
    sender.limit_to(session.job.get_int(attr::kMaxTransferOutputMB).value_or(-1));
    if (all && session.job.get_string(attr::kTransferOutput)) {
      std::uint32_t item = 0;
      for (const std::string& name : job::file_list_of(session.job, attr::kTransferOutput)) {
        // Often node 0 alone writes a parallel job's results.
        const bool excused = job::node_number(session.job) != 0 && !find_in_scratch(session.setup, name);
        if (!excused) TRY(sender.send_tree(name, label(pb::Piece::LISTED, "", item)));
        ++item;
      }
    } else if (all) {
      TRY_ASSIGN(const std::vector<std::string> names, changed_files());
      for (const std::string& name : names) TRY(sender.send_tree(name, label(pb::Piece::SCRATCH, name)));
    }
    for (Capture& capture : captures_) TRY(send_capture(sender, capture));
    if (!sender.is_untouched() || stream_event) {
      TRY_ASSIGN(staged_outputs, sender.finish());
    }
    if (sender.too_large()) hold_ = job::HoldCode::output_too_large;
    return sender.problem() ? Status(*sender.problem()) : Status();
  }

  job::HoldCode hold_{};
  std::vector<Capture> captures_;
  std::map<std::string, Stamp> inputs_;
  std::string stream_boot_;
  Time last_streamed_;
  std::uint32_t saves_ = 0;
};

Transfer::Transfer(wire::ShadowCalls& shadow, const classad::ClassAd& job, TransferSetup setup)
    : state_(std::make_unique<State>(shadow, job, std::move(setup))) {}
Transfer::~Transfer() = default;

TransferOutcome Transfer::fetch_inputs() {
  return state_->attempt(job::HoldCode::transfer_input_error, &State::fetch_inputs);
}

TransferOutcome Transfer::stream() { return state_->attempt(job::HoldCode::transfer_output_error, &State::stream); }

bool Transfer::saves_on_eviction() const {
  return iequals(state_->session.job.get_string(attr::kWhenToTransferOutput).value_or(""), "ON_EXIT_OR_EVICT");
}

TransferOutcome Transfer::save(Saving why) {
  if (why == Saving::eviction && !saves_on_eviction()) return std::nullopt;
  return state_->attempt(job::HoldCode::transfer_output_error,
                         why == Saving::checkpoint ? &State::save_checkpoint : &State::save_at_eviction);
}

TransferOutcome Transfer::send_outputs(Outputs which) {
  return state_->attempt(job::HoldCode::transfer_output_error,
                         which == Outputs::all ? &State::send_all : &State::send_streams);
}

const JobFiles& Transfer::files() const { return state_->files; }
int Transfer::stream_event() const { return state_->stream_event.get(); }
const std::string& Transfer::staged_outputs() const { return state_->staged_outputs; }
std::uint64_t Transfer::bytes_sent() const { return state_->session.bytes_sent; }
std::uint64_t Transfer::bytes_received() const { return state_->session.bytes_received; }

}  // namespace gleaner::startd
