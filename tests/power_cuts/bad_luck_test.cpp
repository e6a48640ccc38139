// Damaged checkpoints, full disks and small caches, on a real pool; and what a job leaves behind.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "tests/power_cuts/watched_pool.h"
#include "wire/images.pb.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;

#define SKIP_WITHOUT_SMALL_DISKS() SKIP_UNLESS(enter_private_mounts(), "needs root, to mount small file systems")

// A folder for mounts, which the pool's user and its jobs may pass through.
class Disks : public TempDir {
 public:
  Disks() { std::filesystem::permissions(path(), std::filesystem::perms(0755)); }
};

std::set<std::string> files_under(const std::string& folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) paths.insert(entry.path());
  }
  return paths;
}

// What one checkpoint added to the store.
struct Stored {
  std::string manifest, largest_chunk;
};

Stored checkpoint_and_find(WatchedPool& watched) {
  const std::set<std::string> before = files_under(watched.job_spool());
  watched.ask_for_checkpoint();
  const Fd hold = watched.hold_at("checkpoint-over");
  Stored stored;
  for (const std::string& path : files_under(watched.job_spool() + "/images.1")) {
    if (before.contains(path)) continue;
    if (name_of(parent_of(path)) != "chunks") {
      stored.manifest = path;
    } else if (stored.largest_chunk.empty() ||
               std::filesystem::file_size(path) > std::filesystem::file_size(stored.largest_chunk)) {
      stored.largest_chunk = path;
    }
  }
  return stored;
}

void flip_a_bit(const std::string& path) {
  std::string content = must(read_file(path));
  content[content.size() / 2] ^= 1;
  must(write_file(path, content));
}

void take_off_signature(const std::string& path) {
  pb::SignedManifest manifest;
  ASSERT_TRUE(manifest.ParseFromString(must(read_file(path))));
  manifest.clear_signature();
  must(write_file(path, manifest.SerializeAsString()));
}

void start_and_checkpoint(WatchedPool& watched, const std::string& more = {}, const std::string& parent = {}) {
  watched.submit(7, more, parent);
  watched.await_progress();
  watched.checkpoint();
  watched.await_progress();
}

void await_hold(WatchedPool& watched) {
  watched.await("a hold", [&] { return watched.logged(EventCode::held) > watched.logged(EventCode::released); });
}

std::string execute_dir(const WatchedPool& watched) {
  return watched.pool().output({"condor_config_val", "WS1.EXECUTE"});
}

// Until no job's /tmp or images are left there.
void await_tidy_workstation(WatchedPool& watched) {
  const Command find{.argv = {"find", execute_dir(watched), "-name", "job.ad", "-o", "-name", "*.img"}};
  watched.await("the workstation to clear up", [&] { return must(capture(find, 60s)).out.empty(); });
}

void release(WatchedPool& watched) {
  watched.expect_new_run();
  watched.pool().output({"condor_release", watched.job()});
}

TEST(BadLuck, ADamagedOrUnsignedCheckpointGivesWayToTheOneBefore) {
  WatchedPool watched;
  SKIP_WITHOUT_CHECKPOINTS(watched);
  const struct {
    void (*damage)(const Stored&);
    const char* reason;
  } cases[] = {
      {[](const Stored& stored) { flip_a_bit(stored.largest_chunk); }, "is damaged"},
      {[](const Stored& stored) { must(remove_tree(stored.largest_chunk)); }, "is damaged"},
      {[](const Stored& stored) { must(write_file(stored.manifest, "")); }, "is damaged"},
      {[](const Stored& stored) { take_off_signature(stored.manifest); }, "is not signed"},
  };
  start_and_checkpoint(watched);
  for (const auto& c : cases) {
    c.damage(checkpoint_and_find(watched));
    const std::size_t read_so_far = watched.log().size();
    watched.expect_fallback();
    watched.crash("ws1");
    watched.await_progress();
    watched.await("a refusal", [&] { return watched.log().find("was refused", read_so_far) != std::string::npos; });
    EXPECT_THAT(watched.log().substr(read_so_far), HasSubstr(c.reason));
  }
  watched.finish();
}

TEST(BadLuck, WithBothCheckpointsDamagedTheJobIsHeldAndItsFilesAreLeftAlone) {
  WatchedPool watched;
  SKIP_WITHOUT_CHECKPOINTS(watched);
  start_and_checkpoint(watched);
  const Stored older = checkpoint_and_find(watched), newer = checkpoint_and_find(watched);
  flip_a_bit(older.manifest);
  flip_a_bit(newer.manifest);
  watched.crash("ws1");
  Fd hold = watched.hold_at("fetched");
  const TreeListing files = watched.files();
  hold.reset();
  await_hold(watched);
  EXPECT_THAT(watched.pool().attribute(watched.job(), "HoldReason"), HasSubstr("must start afresh"));
  EXPECT_EQ(watched.files(), files);

  flip_a_bit(newer.manifest);  // As from a backup.
  release(watched);
  watched.await_progress();
  watched.finish();
}

TEST(BadLuck, AFullWorkstationKeepsTheLastCheckpoint) {
  SKIP_WITHOUT_SMALL_DISKS();
  const Disks disks;
  const SmallDisk execute(disks / "execute", 256);
  WatchedPool watched("WS1.EXECUTE = " + execute.path());
  SKIP_WITHOUT_CHECKPOINTS(watched);
  const auto fill_before_dump = [&](std::size_t room_kib) {
    Fd hold = watched.hold_at("frozen");
    execute.fill(room_kib);
    hold.reset();
    hold = watched.hold_at("checkpoint-over");
    execute.make_room();
  };
  watched.submit(7);
  watched.await_progress();
  watched.ask_for_checkpoint();
  fill_before_dump(0);
  watched.await_in_log("could not be checkpointed, and goes on: this workstation's disk is full");
  watched.checkpoint();
  watched.await_progress();

  watched.evict("condor_hold");
  fill_before_dump(100);
  watched.await_in_log("loses its work since it last was: this workstation's disk is full");
  EXPECT_EQ(watched.commits(), 1);

  await_tidy_workstation(watched);
  execute.fill();
  release(watched);
  watched.await_in_log("Error from ws1");
  execute.make_room();
  watched.expect_new_run();
  watched.await_progress();
  watched.finish();
}

TEST(BadLuck, AJobThatFailsOnAFullWorkstationKeepsItsCheckpoint) {
  SKIP_WITHOUT_SMALL_DISKS();
  const Disks disks;
  const SmallDisk execute(disks / "execute", 256);
  WatchedPool watched("WS1.EXECUTE = " + execute.path());
  SKIP_WITHOUT_CHECKPOINTS(watched);
  start_and_checkpoint(watched, "executable = " + watched.pool().script("scribble", R"(
until [ -e stop ]; do printf '%01000d\n' 0 >>/tmp/notes || exit 1; printf '%0100d\n' 0; sleep 0.01; done)"));
  execute.fill();
  await_hold(watched);
  EXPECT_THAT(watched.pool().attribute(watched.job(), "HoldReason"), HasSubstr("disk is full"));
  execute.make_room();
  release(watched);
  watched.await_progress();
  watched.tell_job_to_stop();
  watched.await_in_log("return value 0");
}

TEST(BadLuck, AFullSpoolKeepsTheLastCheckpoint) {
  SKIP_WITHOUT_SMALL_DISKS();
  const Disks disks;
  const SmallDisk spool(disks / "spool", 64), users(disks / "spool/users", 256);
  WatchedPool watched("SPOOL = " + spool.path());
  SKIP_WITHOUT_CHECKPOINTS(watched);
  start_and_checkpoint(watched);

  // No room for the images, nor for the queue.
  watched.evict();
  Fd hold = watched.hold_at("thawed");
  spool.fill();
  users.fill();
  hold.reset();
  hold = watched.hold_at("checkpoint-over");
  spool.make_room();
  users.make_room();
  hold.reset();
  watched.await_in_log("make room in Gleaner's spool folder");
  EXPECT_EQ(watched.commits(), 1);
  watched.await_progress();

  // No room for the journal. The job's own disk has room, so it must never hear of that.
  users.fill();
  watched.expect_new_run();
  hold = watched.hold_at("fetched");
  users.make_room();
  hold.reset();
  watched.await_in_log("No space left on device; check the space");
  watched.await_progress();
  watched.finish();
}

TEST(BadLuck, AFullDiskUnderTheOutputHoldsTheJobAtItsLastCheckpoint) {
  SKIP_WITHOUT_SMALL_DISKS();
  const Disks disks;
  const SmallDisk home(disks / "home", 64);
  WatchedPool watched;
  SKIP_WITHOUT_CHECKPOINTS(watched);
  const auto expect_hold_until_there_is_room = [&] {
    await_hold(watched);
    EXPECT_THAT(watched.pool().attribute(watched.job(), "HoldReason"),
                HasSubstr("on the submit host: No space left on device; make room"));
    home.make_room();
    release(watched);
    watched.await_progress();
  };
  start_and_checkpoint(watched, "", home.path());
  home.fill();
  expect_hold_until_there_is_room();
  watched.finish();

  // This one takes no notice of errors, and would work on in vain.
  const std::string heedless =
      watched.pool().script("heedless", R"(until [ -e stop ]; do printf '%0100d\n' 0; sleep 0.01; done)");
  start_and_checkpoint(watched, "executable = " + heedless, home.path());
  home.fill();
  watched.await_in_log("No space left on device");
  watched.ask_for_checkpoint();
  expect_hold_until_there_is_room();
  EXPECT_EQ(watched.commits(), 1);
}

TEST(BadLuck, AJobRunsOnLibrariesThatItsWorkstationsCacheHasDropped) {
  constexpr std::uintmax_t kLimit = std::uintmax_t{3} << 20;  // Less than the C and C++ libraries together.
  WatchedPool watched("CONTENT_CACHE_MB = 3");
  SKIP_WITHOUT_CHECKPOINTS(watched);
  start_and_checkpoint(watched);
  watched.evict();
  watched.await_progress();
  const auto bytes_under = [](const std::string& folder) {
    std::uintmax_t bytes = 0;
    for (const std::string& path : files_under(folder)) bytes += std::filesystem::file_size(path);
    return bytes;
  };
  EXPECT_GT(bytes_under(watched.job_spool() + "/files/contents"), kLimit);
  const std::uintmax_t cached = bytes_under(execute_dir(watched) + "/contents");
  EXPECT_GT(cached, 0U);
  EXPECT_LE(cached, kLimit);
  watched.finish();
}

TEST(Leftovers, CheckpointsAndJournalsGoWhenTheJobDoes) {
  WatchedPool watched;
  SKIP_WITHOUT_CHECKPOINTS(watched);
  const Pool& pool = watched.pool();
  const struct {
    std::string state;
    std::string victim;  // Killed just before the spool is deleted.
    std::string more;
  } cases[] = {{"running", "schedd"},
               {"idle", "shadow"},
               {"held", ""},
               {"crashed", ""},
               {"finished", "schedd", "leave_in_queue = true"}};
  for (const auto& c : cases) {
    SCOPED_TRACE(c.state + " " + c.victim);
    // With no event to log, nothing else would start a shadow.
    start_and_checkpoint(watched, "log = /dev/null\n" + c.more);
    if (c.state == "idle" || c.state == "crashed")
      pool.output({"condor_qedit", watched.job(), "Requirements", "false"});
    if (c.state == "crashed") watched.crash("ws1");
    if (c.state == "idle" || c.state == "held") {
      watched.evict(c.state == "held" ? "condor_hold" : "condor_vacate_job");
      watched.await("the run to end", [&] { return pool.attribute(watched.job(), "RemoteHost") == "undefined"; });
    }
    ASSERT_TRUE(path_exists(watched.job_spool()));
    if (c.state == "finished") {
      watched.tell_job_to_stop();
    } else {
      pool.output({"condor_rm", watched.job()});
    }
    if (const Fd hold = watched.hold_at("discarding"); !c.victim.empty()) watched.crash(c.victim);
    watched.await_empty_spool();
  }
  await_tidy_workstation(watched);
}

}  // namespace
}  // namespace gleaner::test
