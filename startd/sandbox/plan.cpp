#include "startd/sandbox/plan.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"

namespace gleaner::startd {
namespace {

using job::HoldCode;

bool machine_is_short(int code) { return code == ENOMEM || code == EAGAIN || code == ENFILE; }

const char* exec_remedy(int code) {
  switch (code) {
    case ENOENT:
      return "check that it exists, and so does the interpreter on its #! line, which must not end in a carriage "
             "return";
    case ENOEXEC:
      return "begin a script with a #! line, and build a program for this processor";
    case EACCES:
      return "make it executable with chmod +x";
    case E2BIG:
      return "shorten the arguments and the environment";
    default:
      return "";
  }
}

}  // namespace

void Plan::add(Op op, std::vector<std::string> texts, std::int64_t first, std::int64_t second) {
  steps_.push_back({op, std::move(texts), first, second});
}

void Plan::mount(std::string source, std::string target, std::string type, unsigned long flags, std::string data) {
  add(Op::mount, {std::move(source), std::move(target), std::move(type), std::move(data)},
      static_cast<std::int64_t>(flags));
}

void Plan::cover(std::string source, std::string target) {
  add(Op::mount, {std::move(source), std::move(target), "", ""}, MS_BIND, 1);
}

void Plan::run(const Program& program) {
  if (program.path.empty()) return;
  add(Op::limit, {}, RLIMIT_CORE, program.core_bytes);
  if (program.stack_bytes) add(Op::limit, {}, RLIMIT_STACK, *program.stack_bytes);
  program_step_ = steps_.size();
  add(Op::enter_dir, {program.dir});
  const int writing = O_WRONLY | O_CREAT | O_APPEND | (program.keep_output ? 0 : O_TRUNC);
  add(Op::open, {program.input}, STDIN_FILENO, O_RDONLY);
  add(Op::open, {program.output}, STDOUT_FILENO, writing);
  if (program.error == program.output) {
    add(Op::duplicate, {}, STDOUT_FILENO, STDERR_FILENO);
  } else {
    add(Op::open, {program.error}, STDERR_FILENO, writing);
  }
  const auto execute = [&](Op op, const std::string& path, const std::vector<std::string>& argv) {
    std::vector<std::string> texts{path};
    texts.insert(texts.end(), argv.begin(), argv.end());
    texts.insert(texts.end(), program.environment.begin(), program.environment.end());
    add(op, std::move(texts), std::ssize(argv));
  };
  if (!program.companion.empty()) execute(Op::exec_beside, program.companion.front(), program.companion);
  execute(Op::exec, program.path, program.argv);
}

std::string Plan::bytes() const {
  std::string bytes;
  for (const Step& step : steps_) {
    std::string texts;
    // Each is cut at a NUL, as the kernel would cut it, so that none can pass for two.
    for (const std::string& text : step.texts) texts.append(text, 0, text.find('\0')).push_back('\0');
    texts.resize((texts.size() + 7) / 8 * 8);
    const StepHeader header{step.op, static_cast<std::uint32_t>(step.texts.size()), texts.size(), step.first,
                            step.second};
    bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(texts);
  }
  return bytes;
}

Result<Fd> Plan::write() const {
  Fd file(::memfd_create("plan", MFD_CLOEXEC));
  if (!file) return system_error("make a buffer");
  TRY(write_all(file.get(), bytes()));
  return file;
}

Status Plan::write_over(const Fd& earlier) const {
  const std::string text = bytes();
  const off_t size = ::lseek(earlier.get(), 0, SEEK_END);
  if ((size > std::ssize(text) && ::ftruncate(earlier.get(), std::ssize(text)) != 0) ||
      ::lseek(earlier.get(), 0, SEEK_SET) != 0) {
    return system_error("write over a buffer");
  }
  return write_all(earlier.get(), text);
}

Setback Plan::explain(std::uint32_t failed_step, int code) const {
  if (failed_step >= steps_.size()) return {system_error("run gleaner-init", code)};
  const Step& step = steps_[failed_step];
  const auto blame = [&](const std::string& action, HoldCode hold, const char* remedy = "") {
    Setback setback{system_error(action, code)};
    setback.problem.remedy = remedy;
    if (program_step_ && failed_step >= *program_step_ && !machine_is_short(code)) setback.hold = hold;
    return setback;
  };
  switch (step.op) {
    case Op::enter_dir:
      return blame("enter the working folder " + step.texts[0], HoldCode::iwd_error);
    case Op::open:
      if (step.first == STDIN_FILENO) {
        return blame(fmt::format("open {} as standard input", step.texts[0]), HoldCode::unable_to_open_input);
      }
      return blame(
          fmt::format("open {} as standard {}", step.texts[0], step.first == STDOUT_FILENO ? "output" : "error"),
          HoldCode::unable_to_open_output);
    case Op::exec:
      return blame("execute " + step.texts[0], HoldCode::failed_to_create_process, exec_remedy(code));
    case Op::exec_beside:
      return {system_error("execute " + step.texts[0], code)};
    case Op::mount:
    case Op::graft:
      if (step.op == Op::graft && static_cast<IfMissing>(step.first) == IfMissing::make_file) {
        return {system_error(fmt::format("make the output file {}", name_of(step.texts[1])), code),
                HoldCode::unable_to_open_output};
      }
      return {system_error(fmt::format("mount {} in the job's sandbox", step.texts[1]), code)};
    case Op::pivot:
      return {system_error("change the job's root folder", code)};
    case Op::new_user_namespace:
    case Op::await_ids:
      return {system_error("make a user namespace", code)};
    case Op::become:
      return {system_error(fmt::format("become the user {}", step.first), code)};
    default:
      return {system_error("start the job's first process", code)};
  }
}

}  // namespace gleaner::startd
