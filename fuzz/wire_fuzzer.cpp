// Any bytes from a peer give either a refusal or messages whose ads can be read, however the bytes are cut up.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "classad/codec.h"
#include "collector/store.h"
#include "wire/claim.pb.h"
#include "wire/connection.h"
#include "wire/convert.h"
#include "wire/enrol.pb.h"
#include "wire/files.pb.h"
#include "wire/images.pb.h"
#include "wire/schedd.pb.h"
#include "wire/sockets.h"
#include "wire/token.h"
#include "wire/transfer.pb.h"

namespace {

using namespace gleaner;

class Recording : public wire::Stream {
 public:
  Recording(std::string_view bytes, std::size_t piece) : bytes_(bytes), piece_(piece) {}

  int fd() const override { return -1; }
  Result<Wait> handshake() override { return Wait::none; }
  const wire::Peer& peer() const override { return peer_; }
  Result<Progress> write(std::string_view bytes) override { return Progress{bytes.size()}; }
  Result<Progress> read(std::span<char> buffer) override {
    if (bytes_.empty()) return wire::link_closed();
    const std::size_t count = bytes_.copy(buffer.data(), std::min(buffer.size(), piece_));
    bytes_.remove_prefix(count);
    return Progress{count};
  }

 private:
  std::string_view bytes_;
  std::size_t piece_;
  wire::Peer peer_;
};

std::vector<wire::Frame> frames_in(std::string_view bytes, std::size_t piece) {
  wire::Connection connection(std::make_unique<Recording>(bytes, piece));
  std::vector<wire::Frame> frames;
  for (;;) {
    Result<std::optional<wire::Frame>> next = connection.next();
    if (!next || (!*next && !connection.fill())) return frames;
    if (*next) frames.push_back(std::move(**next));
  }
}

std::string written(const std::vector<wire::Frame>& frames) {
  std::string bytes;
  for (const wire::Frame& frame : frames) wire::append_frame(bytes, frame);
  return bytes;
}

// What one daemon has accepted, the next must be able to read.
void read_ad(const std::string& bytes) {
  const Result<classad::ClassAd> ad = wire::decode_ad(bytes);
  if (ad && !wire::decode_ad(classad::encode(*ad))) std::abort();
}

template <class Message>
Message read_as(const wire::Frame& frame) {
  Message message;
  return frame.parse(message) ? message : Message();
}

void read_messages(const wire::Frame& frame, collector::Store& store) {
  const collector::Source desk{collector::LinkId{1}, {.host = "w", .roles = {wire::Role::workstation}}};
  auto to_collector = read_as<pb::ToCollector>(frame);
  for (pb::AdChange& change : *to_collector.mutable_publish()->mutable_changes()) {
    if (!store.apply(change, desk, {})) continue;
    if (store.find({change.type(), change.name()}) && !collector::belongs_to(change.name(), "w")) std::abort();
  }
  read_ad(read_as<pb::FromWorkstation>(frame).offer().slot_ad());
  read_ad(read_as<pb::ToSchedd>(frame).add_jobs().cluster_ad());
  read_as<pb::Join>(frame);
  read_as<pb::FilesRequest>(frame);
  read_as<pb::ImagesRequest>(frame);
  read_as<pb::TransferRequest>(frame);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  (void)wire::decode_preamble(bytes.substr(0, wire::kPreambleBytes));
  (void)wire::parse_token("gleaner1_" + bytes);
  (void)frames_in(bytes, SIZE_MAX);

  // Few inputs would get past the greeting, or past a frame's header, by chance.
  pb::Hello hello;
  hello.set_oldest_version(wire::kOldestVersion);
  hello.set_newest_version(wire::kNewestVersion);
  const std::string greeted = written({wire::make_frame(hello, wire::Channel::hello)}) + bytes;
  std::vector<wire::Frame> frames = frames_in(greeted, SIZE_MAX);
  if (written(frames) != written(frames_in(greeted, 1 + size % 17))) std::abort();
  frames.push_back({.payload = bytes});

  collector::Store store;
  for (const wire::Frame& frame : frames) read_messages(frame, store);
  return 0;
}
