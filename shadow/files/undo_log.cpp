#include "shadow/files/undo_log.h"

#include <unistd.h>

#include <cstring>

#include "base/digest.h"
#include "base/files.h"
#include "shadow/files/place.h"

namespace gleaner::shadow {
namespace {

constexpr std::string_view kTitle = "gleaner undo ";
constexpr std::string_view kPreamble = "gleaner undo 01\n";  // With the format's version.
constexpr std::string_view kMark = "undo";
constexpr std::size_t kMaxRecordBytes = std::size_t{1} << 20;

// Then come the record and its data.
struct Header {
  char mark[4] = {'u', 'n', 'd', 'o'};
  std::uint32_t record_bytes = 0;
  std::uint64_t data_bytes = 0;
  std::uint64_t data_check = 0;
  std::uint64_t check = 0;  // Of the header with this as 0, and the record.
};

std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t sum = 0;
  std::memcpy(&sum, sha256(bytes).data(), sizeof sum);
  return sum;
}

std::string joined(const Header& header, const std::string& record) {
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + record;
}

std::string encode(const pb::UndoRecord& record, std::string_view data) {
  const std::string bytes = record.SerializeAsString();
  assert(bytes.size() <= kMaxRecordBytes && data.size() <= UndoLog::kMaxDataBytes);
  Header header{.record_bytes = static_cast<std::uint32_t>(bytes.size()),
                .data_bytes = data.size(),
                .data_check = checksum(data)};
  header.check = checksum(joined(header, bytes));
  return joined(header, bytes).append(data);
}

Diagnostic damaged(const std::string& path) {
  return {.cause = "the job's undo journal, " + path + ", is damaged", .code = EBADMSG};
}

}  // namespace

UndoLog::UndoLog(std::string path, Fd file)
    : path_(std::move(path)), file_(std::move(file)), offsets_{kPreamble.size()} {}

Result<UndoLog> UndoLog::create(const std::string& path, const pb::UndoRecord& first) {
  TRY(replace_file_durably(path, std::string(kPreamble) + encode(first, {}), 0600));
  return open(path);
}

Result<UndoLog> UndoLog::open_empty(const std::string& path) {
  TRY_ASSIGN(Fd file, open_file(path, O_RDWR));
  TRY_ASSIGN(const std::string preamble, read_at(file.get(), kPreamble.size(), 0));
  if (preamble == kPreamble) return UndoLog(path, std::move(file));
  if (!preamble.starts_with(kTitle)) return damaged(path);
  return Diagnostic{.cause = "a newer Gleaner wrote " + path, .remedy = "upgrade the submit host", .code = EPROTO};
}

Result<UndoLog> UndoLog::open(const std::string& path) {
  TRY_ASSIGN(UndoLog log, open_empty(path));
  TRY(log.scan());
  return log;
}

Result<pb::UndoRecord> UndoLog::first_record(const std::string& path) {
  TRY_ASSIGN(const UndoLog log, open_empty(path));
  return log.read(0);
}

Status UndoLog::scan() {
  TRY_ASSIGN(const FileStatus status, status_at(file_.get()));
  std::uint64_t end = 0;
  std::string data;
  while (offsets_.back() < status.size()) {
    auto record = read_from(offsets_.back(), nullptr, &end);
    if (record && end >= status.size()) record = read_from(offsets_.back(), &data, &end);
    if (record) {
      offsets_.push_back(end);
    } else if (record.error().code == EBADMSG) {
      break;
    } else {
      return record.error();
    }
  }
  const std::uint64_t rest = status.size() - offsets_.back();
  if (size() == 0 || rest > sizeof(Header) + kMaxRecordBytes + kMaxDataBytes) return damaged(path_);
  if (rest == 0) return {};
  if (end <= offsets_.back()) {  // The header is bad, so look for good records that it would hide.
    TRY_ASSIGN(data, read_at(file_.get(), rest, offsets_.back()));
    for (auto at = data.find(kMark, 1); at != std::string::npos; at = data.find(kMark, at + 1)) {
      if (read_from(offsets_.back() + at, nullptr, &end)) return damaged(path_);
    }
  }
  return shrink(size());
}

Result<pb::UndoRecord> UndoLog::read_from(std::uint64_t offset, std::string* data, std::uint64_t* end) const {
  Header header;
  TRY_ASSIGN(const std::string start, read_at(file_.get(), sizeof header, offset));
  if (start.size() < sizeof header) return damaged(path_);
  std::memcpy(static_cast<void*>(&header), start.data(), sizeof header);
  if (header.record_bytes > kMaxRecordBytes || header.data_bytes > kMaxDataBytes) return damaged(path_);
  TRY_ASSIGN(const std::string bytes, read_at(file_.get(), header.record_bytes, offset + sizeof header));
  const std::uint64_t check = std::exchange(header.check, 0);
  pb::UndoRecord record;
  if (check != checksum(joined(header, bytes)) || !record.ParseFromString(bytes)) return damaged(path_);
  offset += sizeof header + bytes.size();
  *end = offset + header.data_bytes;
  if (data != nullptr) {
    TRY_ASSIGN(*data, read_at(file_.get(), header.data_bytes, offset));
    if (checksum(*data) != header.data_check) return damaged(path_);
  }
  return record;
}

Result<pb::UndoRecord> UndoLog::read(std::size_t index, std::string* data) const {
  std::uint64_t end = 0;
  return read_from(offsets_[index], data, &end);
}

Status UndoLog::add(const pb::UndoRecord& record, std::string_view data) {
  const std::string bytes = encode(record, data);
  Status written = write_all_at(file_.get(), bytes, offsets_.back());
  if (written && ::fdatasync(file_.get()) != 0) written = system_error("sync");
  if (!written) {
    (void)shrink(size());  // Or else the next scan drops it.
    return system_error("write " + path_, written.error().code);
  }
  offsets_.push_back(offsets_.back() + bytes.size());
  return {};
}

Status UndoLog::shrink(std::size_t count) {
  if (::ftruncate(file_.get(), static_cast<off_t>(offsets_[count])) != 0) return system_error("shorten " + path_);
  offsets_.resize(count + 1);
  if (::fdatasync(file_.get()) != 0) return system_error("sync " + path_);
  return {};
}

}  // namespace gleaner::shadow
