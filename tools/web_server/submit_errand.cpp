// The errand that writes a submission's files and queues its jobs. A refused one leaves no file of its own behind.
#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files.h"
#include "tools/columns.h"
#include "tools/submit_sink.h"
#include "tools/web_server/errand.h"

namespace gleaner::tools::web_server {
namespace {

constexpr std::size_t kMaxSubmittedFiles = 1000;
constexpr std::string_view kJobsFolder = "gleaner-jobs";

struct InputFile {
  std::string name, content;
  bool executable = false;
};

std::optional<std::string> from_base64(std::string text) {
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::size_t padding = text.size() - std::min(text.find('='), text.size());
  if (text.size() % 4 != 0 || padding > 2 || text.find_first_not_of('=', text.size() - padding) != std::string::npos) {
    return std::nullopt;
  }
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size != std::ssize(bytes)) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

Result<InputFile> input_file_of(const Json& file) {
  TRY(web::check_object(file, {"name", "text", "base64", "executable"}));
  TRY_ASSIGN(const auto name, web::string_in(file, "name"));
  const auto refuse = [&](const std::string& fault, const std::string& remedy = {}) {
    return refusal(Refusal::bad_request, {fmt::format("the file \"{:.200}\" {}", name.value_or(""), fault), remedy});
  };
  if (!name || !is_path_beneath(*name)) return refuse("has no usable name", "give a relative path without . or ..");
  TRY_ASSIGN(auto text, web::string_in(file, "text"));
  TRY_ASSIGN(auto base64, web::string_in(file, "base64"));
  if (text.has_value() == base64.has_value()) return refuse("must have either text or base64");
  if (base64) text = from_base64(std::move(*base64));
  if (!text) return refuse("is not in base64", "use the standard alphabet, with padding");
  const Json executable = file.value("executable", Json(false));
  if (!executable.is_boolean()) return refuse("must have true or false for executable");
  return InputFile{*name, std::move(*text), executable.get<bool>()};
}

Result<std::vector<InputFile>> input_files_of(const Json& body) {
  std::vector<InputFile> files;
  const auto listed = body.find("files");
  if (listed == body.end()) return files;
  if (!listed->is_array()) return refusal(Refusal::bad_request, {"\"files\" must be an array"});
  if (listed->size() > kMaxSubmittedFiles) {
    return refusal(Refusal::too_large, {fmt::format("a submission may have at most {} files", kMaxSubmittedFiles),
                                        "send an archive, and have the job unpack it"});
  }
  for (const Json& file : *listed) {
    TRY_ASSIGN(files.emplace_back(), input_file_of(file));
  }
  return files;
}

// The folder that a submission is made from. All that this made in it goes again, unless it is kept.
class SubmitFolder {
 public:
  SubmitFolder() = default;
  SubmitFolder(const SubmitFolder&) = delete;
  ~SubmitFolder() {
    if (!made_.empty() && made_.front() == path_) {
      (void)remove_tree(path_);
      return;
    }
    // One by one: another submission may have put its files in a subfolder that this one made.
    for (; !made_.empty(); made_.pop_back()) (void)std::remove(made_.back().c_str());
  }

  Status enter(const std::optional<std::string>& given) {
    if (given && (!given->starts_with('/') || given->find('\0') != std::string::npos)) {
      return refusal(Refusal::bad_request, {"\"directory\" must be an absolute path"});
    }
    if (given) {
      path_ = normal_path(*given);
    } else {
      TRY_ASSIGN(path_, make_new());
      made_.push_back(path_);
    }
    return ::chdir(path_.c_str()) == 0 ? Status() : file_refusal(system_error("enter " + path_));
  }

  Status write(const InputFile& file) {
    for (std::size_t end = file.name.find('/'); end != std::string::npos; end = file.name.find('/', end + 1)) {
      const std::string folder = join_path(path_, file.name.substr(0, end));
      if (::mkdir(folder.c_str(), 0755) == 0) made_.push_back(folder);
    }
    const std::string path = join_path(path_, file.name);
    const Result<Fd> opened = open_file(path, O_WRONLY | O_CREAT | O_EXCL, file.executable ? 0755 : 0644);
    if (!opened) return file_refusal(opened.error());
    made_.push_back(path);
    TRY(write_all(opened->get(), file.content));
    return ::fsync(opened->get()) == 0 ? Status() : system_error("write " + path);
  }

  // An acknowledged job survives a power cut, so its files must too.
  Status sync() const {
    std::set<std::string> folders;
    for (const std::string& made : made_) folders.emplace(parent_of(made));
    for (const std::string& folder : folders) TRY(sync_dir(folder));
    return {};
  }

  void keep() { made_.clear(); }
  const std::string& path() const { return path_; }

 private:
  static Result<std::string> make_new() {
    const char* home = std::getenv("HOME");
    const std::string all = join_path(home != nullptr ? home : "/nonexistent", kJobsFolder);
    const Status made = make_dirs(all);
    Result<std::string> folder =
        made ? make_temp_dir(all + local_time(Now::read().wall, "/%Y-%m-%d-%H%M%S-")) : made.error();
    if (folder) return folder;
    return refusal(Refusal::unacceptable, {folder.error().cause, "name a folder that you may write, in \"directory\""});
  }

  std::string path_;
  std::vector<std::string> made_;
};

// A fault that has a file is the description's, such as a command in it that took too long.
bool has_lost_the_schedd(const Diagnostic& problem) {
  return problem.file.empty() && (problem.code == ECONNRESET || problem.code == ETIMEDOUT);
}

Json submitted_json(const QueueSink& sink, const std::string& folder) {
  Json clusters = Json::array(), warnings = Json::array();
  for (const auto& cluster : sink.clusters) clusters.push_back({{"id", cluster.id}, {"jobs", cluster.jobs}});
  for (const Diagnostic& warning : sink.warnings) warnings.push_back(web::problem_json(warning));
  for (const Diagnostic& warning : sink.advice()) warnings.push_back(web::problem_json(warning));
  return {{"clusters", std::move(clusters)}, {"directory", folder}, {"warnings", std::move(warnings)}};
}

}  // namespace

Result<Response> submit_jobs(Errand& errand) {
  TRY_ASSIGN(const Json body, web::parse_object(std::exchange(errand.body, {}), {"description", "directory", "files"}));
  TRY_ASSIGN(const auto description, web::string_in(body, "description"));
  if (!description) return refusal(Refusal::bad_request, {"\"description\" is missing", "give a submit file's text"});
  TRY_ASSIGN(const auto directory, web::string_in(body, "directory"));
  TRY_ASSIGN(const std::vector<InputFile> files, input_files_of(body));

  SubmitFolder folder;
  TRY(folder.enter(directory));
  for (const InputFile& file : files) TRY(folder.write(file));
  TRY(folder.sync());

  job::Submission submission = new_submission();
  submission.text = *description;
  submission.file = "description";
  submission.may_read_stdin = false;
  if (!directory) submission.before = {"log = job.log"};
  QueueSink sink(errand.config, {});
  const Result<std::int64_t> jobs = job::submit(submission, errand.config, sink);
  if (!jobs) return has_lost_the_schedd(jobs.error()) ? jobs.error() : refusal(Refusal::unacceptable, jobs.error());
  if (*jobs == 0) return refusal(Refusal::unacceptable, {"the description queues no job", "end it with `queue`"});

  const Status committed = sink.commit();
  const bool may_be_queued = committed || has_lost_the_schedd(committed.error());
  if (!may_be_queued) return refusal(Refusal::unacceptable, committed.error());
  folder.keep();
  TRY(committed);
  return web::json_response(submitted_json(sink, folder.path()), 201);
}

}  // namespace gleaner::tools::web_server
