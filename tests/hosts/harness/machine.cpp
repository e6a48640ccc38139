#include "tests/hosts/harness/machine.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <stdexcept>

#include "base/files.h"
#include "base/process_tree.h"
#include "base/random.h"
#include "base/text.h"

namespace gleaner::test {
namespace {

constexpr const char* kRoomyDisk = "size=4g,mode=755";
constexpr const char* kMachinePath = "PATH=/opt/gleaner/bin:/usr/sbin:/usr/bin:/sbin:/bin";

constexpr const char* kInstall = R"sh(
cd "$1"
mkdir -p dev etc/alternatives opt/gleaner proc root run sys tmp usr var/lib var/log var/tmp old
chmod 1777 tmp var/tmp
for name in /bin /sbin /lib /lib64 /etc/ld.so.cache /etc/os-release /etc/login.defs; do
  if [ -e $name ]; then cp -P $name .$name; fi
done
ln -s ../run var/run
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n' >etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >etc/group
printf 'passwd: files\ngroup: files\nhosts: files\n' >etc/nsswitch.conf
printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$2" >etc/hosts
)sh";

// It ends as an init that only reaps. The boot id hides part of /proc, and then a job's user namespace can mount its
// own only if a whole one is in sight.
constexpr const char* kBoot = R"sh(
cd "$1"
share() { mkdir -p "$2" && mount -o bind,ro "$1" "$2"; }
rm -rf run && mkdir -p run/whole-proc
share /usr usr
share /etc/alternatives etc/alternatives
share "$3/bin" opt/gleaner/bin
share "$3/tests/bin" opt/gleaner/tests
if [ -d "$3/criu" ]; then share "$3/criu" opt/gleaner/criu; fi
mount --rbind /dev dev
mount -t tmpfs shm dev/shm
mount -t proc proc proc
mount -t proc proc run/whole-proc
cat proc/sys/kernel/random/uuid >run/boot-id
mount --bind run/boot-id proc/sys/kernel/random/boot_id
mount -t sysfs -o ro sys sys
mount -t cgroup2 cgroup sys/fs/cgroup
echo "$2" >proc/sys/kernel/hostname
pivot_root . old
cd /
umount -l /old
echo on
exec env --ignore-signal=CHLD sleep infinity >/dev/null
)sh";

void mount_disk(const std::string& path) {
  must(make_dirs(path));
  if (::mount("disk", path.c_str(), "tmpfs", 0, kRoomyDisk) != 0) must(Status(system_error("mount " + path)));
}

bool resize_disk(const std::string& path, const std::string& options) {
  return ::mount(nullptr, path.c_str(), nullptr, MS_REMOUNT, options.c_str()) == 0;
}

void list_cgroups(const Cgroup& top, std::vector<Cgroup>& found) {
  for (const std::string& name : top.children()) {
    Result<Cgroup> child = Cgroup::open(join_path(top.path(), name));
    if (!child) continue;
    list_cgroups(*child, found);
    found.push_back(std::move(*child));
  }
}

}  // namespace

std::optional<std::string> obstacle_to_machines() {
  if (::geteuid() != 0) return "making machines out of namespaces takes root";
  if (const auto own = Cgroup::own(); !own || ::access(own->path().c_str(), W_OK) != 0) {
    return "there is no cgroup v2 folder to write in";
  }
  const char* trial =
      "ip link add type veth; nft 'add table ip t; add chain ip t c { type nat hook postrouting priority srcnat; }'";
  const auto tried = capture({.argv = {"/usr/bin/unshare", "--net", "--mount", "--time", "--fork", "sh", "-ec", trial},
                              .environment = Words{kMachinePath}},
                             kToolPatience);
  if (tried && tried->exit.success()) return std::nullopt;
  return "namespaces, iproute2 or nftables do not work here: " + (tried ? tried->err : tried.error().cause);
}

Machine::Machine(std::string name, const std::string& dir, const Cgroup& parent)
    : name_(std::move(name)), root_(join_path(dir, name_)), cgroup_(must(parent.make_child(name_))) {
  for (const char* disk : {"", "/var", "/home"}) mount_disk(path(disk));
  output_of({.argv = {"sh", "-ec", kInstall, "install", root_, name_}});
}

Machine::~Machine() {
  power_off();
  EXPECT_OK(cgroup_.remove());
  EXPECT_EQ(::umount2(root_.c_str(), MNT_DETACH), 0);
}

void Machine::power_on() {
  Pipe said = must(make_pipe());
  const Fd console = must(open_file(path("/console"), O_WRONLY | O_CREAT | O_TRUNC));
  const std::string uptime = std::to_string(random_id() % 1'000'000);
  keeper_.emplace(
      must(spawn({.argv = {"unshare",     "--mount",  "--net",        "--pid",      "--uts",
                           "--ipc",       "--cgroup", "--time",       "--boottime", uptime,
                           "--monotonic", uptime,     "--kill-child", "sh",         "-ec",
                           kBoot,         "boot",     root_,          name_,        std::string(parent_of(bin_dir()))},
                  .environment = Words{kMachinePath},
                  .fds = {{1, said.write.get()}, {2, console.get()}},
                  .new_session = true,
                  .cgroup = cgroup_.fd(),
                  .parent_death_signal = SIGKILL})));
  said.write.reset();
  char first = 0;
  if (::read(said.read.get(), &first, 1) != 1) throw std::runtime_error(name_ + " did not boot: " + read("/console"));
  init_ = process_tree(keeper_->pid()).at(1).pid;
  first_mounts_ = all_mounts();
}

// Init's death kills all the rest. Its keeper has not reaped it, so the number is still its own.
void Machine::power_off() {
  if (!is_on()) return;
  ::kill(std::exchange(init_, 0), SIGKILL);
  thaw();
  EXPECT_TRUE(keeper_->wait_for(kToolPatience)) << "a process on " << name_ << " does not die";
  keeper_.reset();
  for (const std::string& child : cgroup_.children()) EXPECT_OK(must(cgroup_.make_child(child)).remove());
}

void Machine::freeze() const { must(cgroup_.freeze()); }
void Machine::thaw() const { EXPECT_OK(cgroup_.thaw()); }

void Machine::write(std::string_view inside, std::string_view content, unsigned mode) const {
  must(make_dirs(std::string(parent_of(path(inside)))));
  must(write_file(path(inside), content, mode));
}

Account Machine::add_user(const std::string& name, uid_t uid) const {
  const std::string home = "/home/" + name;
  write("/etc/passwd", read("/etc/passwd") + fmt::format("{0}:x:{1}:{1}::{2}:/bin/sh\n", name, uid, home));
  write("/etc/group", read("/etc/group") + fmt::format("{}:x:{}:\n", name, uid));
  must(make_dirs(path(home), 0700));
  if (::chown(path(home).c_str(), uid, uid) != 0) must(Status(system_error("give away " + home)));
  return {name, uid, uid, {uid}, home};
}

// It shrinks to what is on it, which fails if that has just grown. A size of 0 would mean no limit.
void Machine::fill_disk(std::string_view disk) const {
  write(std::string(disk) + "/filler", "full");
  const auto shrunk = [&] {
    struct statvfs room{};
    return ::statvfs(path(disk).c_str(), &room) == 0 &&
           resize_disk(path(disk), fmt::format("nr_blocks={}", room.f_blocks - room.f_bfree));
  };
  if (!eventually(shrunk)) must(Status(system_error("fill " + path(disk))));
}

void Machine::free_disk(std::string_view disk) const {
  if (!resize_disk(path(disk), kRoomyDisk)) must(Status(system_error("make room on " + path(disk))));
}

Command Machine::command(const Words& words, const std::optional<Account>& user) const {
  if (!is_on()) throw std::runtime_error(name_ + " is off");
  const Account account = user.value_or(Account{.name = "root", .home = "/root"});
  Words argv{"nsenter",
             fmt::format("--target={}", init_),
             "--mount",
             "--net",
             "--pid",
             "--uts",
             "--ipc",
             "--cgroup",
             "--time",
             fmt::format("--setuid={}", account.uid),
             fmt::format("--setgid={}", account.gid),
             "/usr/bin/env",
             "--chdir=" + account.home};
  const char* sanitizer = std::getenv("ASAN_OPTIONS");
  Words environment{kMachinePath, "HOME=" + account.home, "USER=" + account.name, "LANG=C.UTF-8",
                    fmt::format("ASAN_OPTIONS=verify_asan_link_order=0:{}", sanitizer != nullptr ? sanitizer : "")};
  if (clock_ahead_ != 0s) {
    argv.emplace_back("LD_PRELOAD=/opt/gleaner/tests/wrong_clock.so");
    environment.push_back(fmt::format("WRONG_CLOCK_SECONDS={}", clock_ahead_.count()));
  }
  argv.insert(argv.end(), words.begin(), words.end());
  return {.argv = std::move(argv), .environment = std::move(environment), .cgroup = cgroup_.fd()};
}

void Machine::on_its_network(const std::function<void()>& action) const {
  std::async(std::launch::async, [&] {
    const Fd network = must(open_file(fmt::format("/proc/{}/ns/net", init_), O_RDONLY));
    if (::setns(network.get(), CLONE_NEWNET) != 0) must(Status(system_error("enter the network of " + name_)));
    action();
  }).get();
}

std::vector<Machine::Running> Machine::processes() const {
  std::vector<Running> found;
  for (const Process& process : process_tree(init_)) {
    const auto words = read_file(fmt::format("/proc/{}/cmdline", process.pid));
    if (process.pid == init_ || !words) continue;
    Words parts = split(*words, std::string_view("\0", 1));
    if (!parts.empty()) parts[0] = std::string(name_of(parts[0]));
    found.push_back({process.pid, parts.empty() ? "<defunct>" : join(parts, " ")});
  }
  return found;
}

void Machine::signal(std::string_view command, int number) const {
  int hit = 0;
  for (const Running& process : processes()) {
    if (process.command.starts_with(command) && ::kill(process.pid, number) == 0) ++hit;
  }
  if (hit == 0) throw std::runtime_error(fmt::format("{} is not running on {}", command, name_));
}

Words Machine::cgroups() const {
  std::vector<Cgroup> found;
  list_cgroups(cgroup_, found);
  Words names;
  for (const Cgroup& each : found) names.push_back(each.path().substr(cgroup_.path().size()));
  return names;
}

Words Machine::all_mounts() const {
  Words places;
  for (const std::string& line : split(must(read_file(fmt::format("/proc/{}/mounts", init_))), "\n")) {
    places.push_back(split(line, " ").at(1));
  }
  return places;
}

Words Machine::mounts() const {
  Words places = all_mounts();
  std::erase_if(places, [this](const std::string& place) { return std::ranges::count(first_mounts_, place) != 0; });
  return places;
}

LocalUser::LocalUser(const Machine& machine, const std::string& name, uid_t uid)
    : Submitter(machine.add_user(name, uid), machine.path("")), machine_(machine) {
  set_folder(user().home);
}

}  // namespace gleaner::test
