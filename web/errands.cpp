#include "web/errands.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "config/config.h"

namespace gleaner::web {
namespace {

constexpr std::array<std::string_view, 3> kErrandTypes = {kJsonType, kTextType, kBytesType};
constexpr std::size_t kMaxErrandHeadBytes = 100;
constexpr std::size_t kRelayBytes = std::size_t{64} << 10;

struct ErrandHead {
  Response response;
  std::uint64_t length = 0;
};

std::optional<ErrandHead> parse_errand_head(std::string_view line) {
  std::vector<std::int64_t> numbers;
  for (const std::string& word : split(line, " ")) numbers.push_back(parse_int(word).value_or(-1));
  if (numbers.size() < 3 || std::ranges::min(numbers) < 0 || numbers[1] >= std::ssize(kErrandTypes)) {
    return std::nullopt;
  }
  const std::int64_t status = numbers[0];
  if (status != 200 && status != 201 && (status < 400 || status > 599)) return std::nullopt;
  ErrandHead head{{static_cast<int>(status), std::string(kErrandTypes.at(numbers[1]))},
                  static_cast<std::uint64_t>(numbers[2])};
  if (numbers.size() > 3) head.response.next_offset = numbers[3];
  return head;
}

std::string absolute_config_file() {
  const std::string file = config::main_file();
  const Result<std::string> here = current_dir();
  return file.empty() || !here ? file : join_path(*here, file);
}

// A user's own server passes its environment on, as a shell would to condor_submit. Root's is not for others to see.
std::vector<std::string> errand_environment(const Account& user) {
  if (user.uid == ::geteuid()) return current_environment();
  std::vector<std::string> variables{"HOME=" + user.home, "USER=" + user.name, "LOGNAME=" + user.name,
                                     "PATH=/usr/local/bin:/usr/bin:/bin", "CONDOR_CONFIG=" + absolute_config_file()};
  for (std::string& variable : current_environment()) {
    if (istarts_with(variable, "_CONDOR_") || variable.starts_with("TZ=")) variables.push_back(std::move(variable));
  }
  return variables;
}

}  // namespace

std::string errand_head(const Response& response, std::uint64_t length) {
  const auto type = std::ranges::find(kErrandTypes, response.type) - kErrandTypes.begin();
  return fmt::format("{} {} {} {}\n", response.status, type, length,
                     response.next_offset ? std::to_string(*response.next_offset) : "");
}

// Passes an errand's answer on, no faster than the client takes it.
class Errands::Relay final : public Answerer {
 public:
  Relay(wire::Loop& loop, Connection& connection, Fd answer, std::weak_ptr<Process> process, bool only_reads)
      : connection_(connection),
        answer_(std::move(answer)),
        watch_(loop, answer_.get()),
        process_(std::move(process)),
        only_reads_(only_reads) {
    set_nonblocking(answer_.get());
    drained();
  }

  // A change is seen through even if its client has gone.
  ~Relay() override {
    if (const auto process = process_.lock(); process && only_reads_) process->child.signal(SIGKILL);
  }

  void drained() override {
    if (const auto process = process_.lock()) {
      process->overdue.after(kErrandPatience, [&child = process->child] { child.signal(SIGKILL); });
    }
    watch_.when_readable([this] { read(); });
  }

 private:
  void read() {
    if (!connection_.is_answering()) return;
    std::array<char, kRelayBytes> buffer;
    const ssize_t count = ::read(answer_.get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EAGAIN) return drained();
    if (count <= 0) return fail();
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
    if (has_begun_) return connection_.send(bytes);
    start_ += bytes;
    const std::size_t end = start_.find('\n');
    if (end == std::string::npos && start_.size() < kMaxErrandHeadBytes) return drained();
    const std::optional<ErrandHead> head =
        end < kMaxErrandHeadBytes ? parse_errand_head(start_.substr(0, end)) : std::nullopt;
    if (!head) return fail();
    has_begun_ = true;
    connection_.begin(head->response, head->length);
    connection_.send(std::exchange(start_, {}).substr(end + 1));
  }

  void fail() {
    if (has_begun_) return connection_.close();
    connection_.respond(problem_response({"the process for this request ended or ran out of time before it answered",
                                          only_reads_ ? "try again" : "look at the queue before you try again"}));
  }

  Connection& connection_;
  Fd answer_;
  wire::Watch watch_;
  std::weak_ptr<Process> process_;
  bool only_reads_;
  bool has_begun_ = false;
  std::string start_;
};

Status Errands::start(const Account& user, const Request& request, Connection& connection) {
  const auto users = std::ranges::count_if(processes_, [&](const auto& other) { return other->user == user.uid; });
  if (static_cast<std::size_t>(users) >= kMaxErrandsPerUser || processes_.size() >= kMaxErrands) {
    return refusal(Refusal::too_many, {"too many such requests are under way",
                                       fmt::format("make at most {} at once", kMaxErrandsPerUser)});
  }
  const Fd body(::memfd_create("request", MFD_CLOEXEC));
  if (!body) return system_error("hold the request");
  TRY(write_all_at(body.get(), request.body, 0));
  TRY_ASSIGN(Pipe answer, make_pipe());
  TRY_ASSIGN(Child child, spawn({.argv = {"gleaner-web", "errand", request.method, request.target},
                                 .program = "/proc/self/exe",
                                 .environment = errand_environment(user),
                                 .dir = user.uid == ::geteuid() ? "" : "/",  // Root's may be behind a closed door.
                                 .fds = {{STDIN_FILENO, body.get()}, {STDOUT_FILENO, answer.write.get()}},
                                 .account = user,
                                 .new_session = true}));
  const auto place = processes_.insert(processes_.end(), std::make_shared<Process>(loop_, user.uid, std::move(child)));
  (*place)->ended.when_readable([this, place] { processes_.erase(place); });
  const bool only_reads = request.method == "GET" || request.method == "HEAD";
  connection.keep(std::make_unique<Relay>(loop_, connection, std::move(answer.read), *place, only_reads));
  return {};
}

}  // namespace gleaner::web
