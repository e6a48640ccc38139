#include "tests/redirect/submit_host.h"

#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/files.h"
#include "job/attributes.h"

namespace gleaner::test {
namespace {

// Capabilities belong to a thread.
void use_capabilities(bool wanted) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  ::syscall(SYS_capget, &header, sets.data());
  for (auto& set : sets) set.effective = wanted ? set.permitted : 0;
  ::syscall(SYS_capset, &header, sets.data());
}

pb::FilesRequest at(const std::string& path) {
  pb::FilesRequest request;
  request.set_path(path);
  return request;
}

}  // namespace

SubmitHost::SubmitHost(Disks disks) : disks_(disks), spool_(dir / "state/7.0") {
  if (disks != Disks::one && ::mount("tmpfs", dir.path().c_str(), "tmpfs", 0, "mode=0700") != 0) {
    throw std::runtime_error(system_error("mount a tmpfs").cause);
  }
  must(make_dirs(work()));
  must(make_dirs(dir / "state"));
  if (disks == Disks::two && ::mount("tmpfs", (dir / "state").c_str(), "tmpfs", 0, "mode=0700") != 0) {
    throw std::runtime_error(system_error("mount a tmpfs").cause);
  }
  job.set(job::attr::kIwd, work());
  job.set(job::attr::kCmd, "/bin/sh");
}

SubmitHost::~SubmitHost() {
  if (disks_ != Disks::one) ::umount2(dir.path().c_str(), MNT_DETACH);
}

void SubmitHost::next_run() {
  ++run_.number;
  restart_service();
}

Result<pb::FilesReply> SubmitHost::handle(std::uint64_t number, const pb::FilesRequest& request) {
  if (!service_) service_ = std::make_unique<shadow::FileService>(run_, job, spool_, std::vector{dir / "state"});
  use_capabilities(false);
  auto reply = service_->handle(number, request);
  use_capabilities(true);
  return reply;
}

pb::FilesReply SubmitHost::begin(std::uint64_t epoch) {
  next_run();
  last_request = 0;
  pb::FilesRequest request;
  request.mutable_begin()->set_epoch(epoch);
  return ask(request);
}

std::uint64_t SubmitHost::start_epoch() {
  pb::FilesRequest request;
  request.mutable_start_epoch();
  return ask(request).epoch();
}

wire::ShadowCalls::Ticket LocalShadow::send(wire::Channel, const wire::Message& request) {
  unanswered_.emplace_back(++host_.last_request, static_cast<const pb::FilesRequest&>(request));
  if (unanswered_.back().second.has_read()) ++reads;
  sent_since_wait_ = true;
  return host_.last_request;
}

void LocalShadow::cancel() {
  cancelled_ = true;
  cancelled_.notify_all();
}

Status LocalShadow::wait(Ticket ticket, wire::Message& reply) {
  ++waits;
  if (std::exchange(sent_since_wait_, false)) ++round_trips;
  if (down) cancelled_.wait(false);
  if (cancelled_) return system_error("wait", ECANCELED);
  EXPECT_EQ(ticket, unanswered_.front().first);
  while (crash_(random_)) {
    ++crashes;
    const std::size_t served = random_() % (unanswered_.size() + 1);
    for (std::size_t index = 0; index < served; ++index) {
      (void)host_.handle(unanswered_[index].first, unanswered_[index].second);
    }
    if (random_() % 3 != 0) host_.restart_service();  // Or else only the connection was lost.
  }
  auto answer = host_.handle(ticket, unanswered_.front().second);
  unanswered_.pop_front();
  TRY_ASSIGN(static_cast<pb::FilesReply&>(reply), std::move(answer));
  return {};
}

namespace request {

pb::FilesRequest stat(const std::string& path) {
  pb::FilesRequest request = at(path);
  request.mutable_stat();
  return request;
}

pb::FilesRequest list(const std::string& path) {
  pb::FilesRequest request = at(path);
  request.mutable_list();
  return request;
}

pb::FilesRequest read(const std::string& path) {
  pb::FilesRequest request = at(path);
  request.mutable_read()->set_size(4096);
  return request;
}

pb::FilesRequest write(const std::string& path, std::uint64_t offset, const std::string& data) {
  pb::FilesRequest request = at(path);
  request.mutable_write()->set_offset(offset);
  request.mutable_write()->set_data(data);
  return request;
}

pb::FilesRequest append(const std::string& path, const std::string& data) {
  pb::FilesRequest request = write(path, 0, data);
  request.mutable_write()->set_append(true);
  return request;
}

pb::FilesRequest make(const std::string& path, unsigned mode, const std::string& target) {
  pb::FilesRequest request = at(path);
  request.mutable_make()->set_mode(mode);
  request.mutable_make()->set_target(target);
  return request;
}

pb::FilesRequest link(const std::string& path, const std::string& to) {
  pb::FilesRequest request = at(path);
  request.mutable_link()->set_to(to);
  return request;
}

pb::FilesRequest remove(const std::string& path, bool folder, const std::string& other_name) {
  pb::FilesRequest request = at(path);
  request.mutable_remove()->set_folder(folder);
  request.mutable_remove()->set_other_name(other_name);
  return request;
}

pb::FilesRequest rename(const std::string& path, const std::string& to) {
  pb::FilesRequest request = at(path);
  request.mutable_rename()->set_to(to);
  return request;
}

pb::FilesRequest truncate(const std::string& path, std::uint64_t size) {
  pb::FilesRequest request = at(path);
  request.mutable_change()->set_size(size);
  return request;
}

pb::FilesRequest chmod(const std::string& path, unsigned mode) {
  pb::FilesRequest request = at(path);
  request.mutable_change()->set_mode(mode);
  return request;
}

}  // namespace request
}  // namespace gleaner::test
