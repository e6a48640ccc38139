// shadow/run.h: the home side of one run: its ad, and the services that answer its starter.
// Its calls wait on disks, so they belong on a worker, under queue_of() its job.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "classad/classad.h"
#include "shadow/places.h"
#include "wire/frame.h"

namespace gleaner::shadow {

class FileService;
class TransferService;

inline std::string queue_of(const job::JobId& job) { return job.text(); }

class Run {
 public:
  // Does no work. `places` must outlive this.
  Run(const job::RunId& id, std::string encoded_ad, const Places& places);
  ~Run();

  wire::Frame serve(const wire::Frame& request);
  Status settle(const std::string& staged_outputs, bool clean);
  // Whether its starter has asked for anything. This waits on no disk.
  bool has_served() const { return ad_.has_value(); }

 private:
  Result<wire::Frame> answer(const wire::Frame& request);
  Status decode_ad();
  Status drop_spent_spool();
  Status mark_spool();  // Before anything is kept there.
  TransferService& transfer();

  job::RunId id_;
  const Places& places_;
  std::string encoded_ad_;
  std::optional<classad::ClassAd> ad_;
  enum class Spool : std::uint8_t { unchecked, unmarked, marked };
  Spool spool_ = Spool::unchecked;
  std::unique_ptr<TransferService> transfer_;
  std::unique_ptr<FileService> files_;
};

}  // namespace gleaner::shadow
