// The second defence, on folders of images made here. The other tests of this folder show that real ones pass it.
#include "startd/criu/inspection.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/files.h"
#include "startd/criu/criu_images.pb.h"
#include "startd/criu/image_files.h"
#include "tests/support/testing.h"

namespace gleaner::startd {
namespace {

using test::must;
using namespace pb::criu;

constexpr uid_t kInnerId = 1234;

Namespaces namespaces_from(std::uint32_t first) {
  Namespaces made;
  made.set_pid(first);
  made.set_ipc(first + 1);
  made.set_mount(first + 2);
  made.set_user(first + 3);
  made.set_net(99);
  return made;
}

Core core_of(uid_t id) {
  Core core;
  Credentials& has = *core.mutable_thread()->mutable_credentials();
  for (const auto set : {&Credentials::set_uid, &Credentials::set_gid, &Credentials::set_effective_uid,
                         &Credentials::set_effective_gid, &Credentials::set_saved_uid, &Credentials::set_saved_gid,
                         &Credentials::set_file_uid, &Credentials::set_file_gid}) {
    (has.*set)(id);
  }
  has.add_permitted(id == 0 ? ~0U : 0);
  return core;
}

// Of an init, a job and a zombie.
struct ImageFolder {
  ImageFolder() {
    *inventory.mutable_outside() = namespaces_from(1);
    inventory.set_version(2);
    process.set_pid(1);
    zombie.mutable_task()->set_state(2);
    mount("/", "/", 7);
    mount("/proc", "/", 8).set_file_system(1);
    mount("/tmp", "/execute/dir/local/tmp", 9).set_external_key("/tmp");
    mount("/tmp/served", "/tmp/served", 7);
    file(1).mutable_named()->set_path("/usr/bin/program");
    file(4).mutable_ip_socket()->set_type(SOCK_STREAM);
    file(8).mutable_inotify();
    ghost.set_mode(S_IFREG | 0600);
  }

  Mount& mount(const char* place, const char* root, std::uint32_t device) {
    Mount& made = mounts.emplace_back();
    made.set_place(place);
    made.set_root(root);
    made.set_device(device);
    return made;
  }

  File& file(std::uint32_t type) {
    files.emplace_back().set_type(type);
    return files.back();
  }

  Credentials& credentials() { return *job.mutable_thread()->mutable_credentials(); }

  template <class Message>
  void write(const std::string& name, const std::vector<Message>& messages) const {
    CriuImage image{.magic = name == "inventory.img" ? "1234" : "12345678"};
    for (const Message& message : messages) image.messages.push_back(message.SerializeAsString());
    must(image.write(dir / name));
  }

  Status inspect() const {
    write<Inventory>("inventory.img", {inventory});
    write<Process>("pstree.img", {process});
    write<Namespaces>("ids-1.img", {of_init});
    write<Namespaces>("ids-2.img", {of_job});
    write<Core>("core-1.img", {init});
    write<Core>("core-2.img", {job});
    write<Core>("core-3.img", {zombie});
    write<Ghost>("ghost-file-a.img", {ghost});
    write("mountpoints-12.img", mounts);
    write("files.img", files);
    for (const auto& [name, content] : others) dir.write(name, content);
    return inspect_images({.images = dir.path(), .mounts = {{"/tmp", "/here"}}, .inner_id = kInnerId});
  }

  test::TempDir dir;
  Inventory inventory;
  Process process;
  Namespaces of_init = namespaces_from(10), of_job = of_init;
  Core init = core_of(0), job = core_of(kInnerId), zombie;
  Ghost ghost;
  std::vector<Mount> mounts;
  std::vector<File> files;
  std::map<std::string, std::string> others{{"pages-1.img", "memory"}, {"gleaner-sandbox", "facts"}};
};

TEST(Inspection, PassesWhatASandboxHas) { EXPECT_OK(ImageFolder().inspect()); }

TEST(Inspection, RefusesAllElseAndSaysWhat) {
  using I = ImageFolder&;
  const std::pair<void (*)(I), const char*> cases[] = {
      {[](I i) { i.others["iptables-9.img"]; }, "has iptables-9.img, a kind of image"},
      {[](I i) { i.others["tmpfs-dev-5.tar.gz.img"]; }, "has tmpfs-dev-5.tar.gz.img, a kind"},
      {[](I i) { i.others["creds-2.img"]; }, "has creds-2.img, a kind"},
      {[](I i) { i.others["pages-2.img/inner"]; }, "has pages-2.img, a kind"},
      {[](I i) { ASSERT_EQ(::symlink("pages-1.img", (i.dir / "pages-2.img").c_str()), 0); }, "has pages-2.img, a kind"},
      {[](I i) { i.others["files.img"] = "12345678\x7f"; }, "files.img is damaged"},
      {[](I i) { i.others["core-2.img"] = "12345678"; }, "core-2.img is damaged"},
      {[](I i) { i.others["ids-1.img"] = "12345678\xff\xff\xff\xff"; }, "ids-1.img is damaged"},

      {[](I i) { i.inventory.set_version(1); }, "an obsolete version"},
      {[](I i) { i.process.set_pid(2); }, "does not begin with the first process"},
      {[](I i) { i.inventory.mutable_outside()->set_user(i.of_init.user()); }, "no user namespace of their own"},
      {[](I i) { i.inventory.mutable_outside()->set_pid(i.of_init.pid()); }, "no PID namespace"},
      {[](I i) { i.inventory.mutable_outside()->set_mount(i.of_init.mount()); }, "no mount namespace"},
      {[](I i) { i.inventory.mutable_outside()->set_ipc(i.of_init.ipc()); }, "no IPC namespace"},
      {[](I i) { i.of_job.set_mount(50); }, "has made namespaces of its own"},
      {[](I i) { i.of_job.set_net(50); }, "has made namespaces of its own"},

      {[](I i) { i.mount("/disk", "/", 20); }, "a mount at /disk"},
      {[](I i) { i.mount("/tmp/other", "/etc", 7); }, "a mount at /tmp/other"},
      {[](I i) { i.mount("/data", "/", 20).set_external_key("/data"); }, "a mount at /data"},
      {[](I i) { i.mounts[2].set_external_key("/dev"); }, "a mount at /tmp"},
      {[](I i) { i.mounts[1].set_file_system(2); }, "a mount at /proc"},
      {[](I i) { i.mount("/tmp/../..", "/tmp/../..", 7); }, "a mount at /tmp/../.."},
      {[](I i) { i.mount("/", "/", 20); }, "exactly one root folder"},
      {[](I i) { i.others["mountpoints-13.img"] = "12345678"; }, "exactly one list of mounts"},

      {[](I i) { i.credentials().set_saved_uid(0); }, "core-2.img has ids or capabilities"},
      {[](I i) { i.credentials().add_groups(0); }, "core-2.img has ids or capabilities"},
      {[](I i) { i.credentials().add_permitted(1); }, "core-2.img has ids or capabilities"},
      {[](I i) { i.init.clear_thread(); }, "core-1.img has ids or capabilities"},
      {[](I i) { *i.zombie.mutable_thread() = i.init.thread(); }, "core-3.img has ids or capabilities"},

      {[](I i) { i.files[0].mutable_named()->set_path("/../file"); }, "open outside its root: /../file"},
      {[](I i) { i.files[0].mutable_named()->set_external(true); }, "open outside its root"},
      {[](I i) { i.files[1].mutable_ip_socket()->set_type(SOCK_RAW); }, "a raw network socket"},
      {[](I i) { i.files[2].mutable_inotify()->add_watches(""); }, "watches files"},
      {[](I i) { i.file(11); }, "a terminal open"},
      {[](I i) { i.file(15); }, "CRIU's type 15"},
      {[](I i) { i.ghost.set_mode(S_IFBLK | 0600); }, "a deleted device"},
  };
  for (const auto& [spoil, cause] : cases) {
    ImageFolder images;
    spoil(images);
    const Status inspected = images.inspect();
    EXPECT_THAT(inspected ? "it passed" : inspected.error().cause, ::testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace gleaner::startd
