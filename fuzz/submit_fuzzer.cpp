// Any bytes, read as a submit description, give either a message or jobs that the daemons can store and read.
// The same bytes are also read as an event log.
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>

#include "classad/codec.h"
#include "job/arguments.h"
#include "job/event_reader.h"
#include "job/schedule.h"
#include "job/submit.h"
#include "job/substitution.h"

namespace {

using namespace gleaner;

class CheckingSink : public job::JobSink {
 public:
  Result<std::int32_t> new_cluster() override { return ++clusters_; }

  Status add_cluster(std::int32_t, const classad::ClassAd& ad) override {
    cluster_ = std::make_shared<const classad::ClassAd>(ad);
    return {};
  }

  Status add_job(job::JobId id, const classad::ClassAd& differences) override {
    classad::ClassAd ad = differences;
    ad.chain_to(cluster_);
    if (ad.get_int("ProcId") != id.proc) std::abort();
    const classad::ClassAd whole = ad.flattened();
    // An ad may be past the parser's bounds, and is then refused; it must never come back changed.
    if (const auto stored = classad::decode(classad::encode(whole)); stored && *stored != whole) std::abort();
    (void)job::arguments_of(ad);
    (void)job::environment_of(ad);
    (void)job::next_request_memory(ad);
    (void)job::substitute(ad, whole);
    return {};
  }

  void warn(const Diagnostic&) override {}

 private:
  std::int32_t clusters_ = 0;
  std::shared_ptr<const classad::ClassAd> cluster_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const config::Config config;
  // With these settings a description can read files, but neither write one nor run a command.
  const job::Submission submission{.text = std::string(reinterpret_cast<const char*>(data), size),
                                   .file = "fuzz.sub",
                                   .before = {"executable = /bin/sh"},
                                   .max_jobs = 20,
                                   .owner = "user",
                                   .environment = {"HOME=/nonexistent", "A=b c"},
                                   .check_files = false,
                                   .may_run_commands = false,
                                   .may_read_stdin = false};
  CheckingSink sink;
  if (const auto made = job::submit(submission, config, sink); !made && made.error().cause.empty()) std::abort();

  job::EventReader reader;
  reader.feed(submission.text);
  while (const auto event = reader.next()) {
    if (!event->text.ends_with("\n...\n")) std::abort();
  }
  return 0;
}
