#include "startd/images/images.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <array>

#include "base/checksum.h"
#include "base/digest.h"
#include "base/text.h"
#include "job/attributes.h"
#include "startd/images/page_hasher.h"
#include "startd/images/tree.h"
#include "tests/transfer/local_shadow.h"
#include "wire/images.pb.h"

namespace gleaner::startd {
namespace {

using test::must;
using test::noise;
using test::TempDir;
using ::testing::ElementsAre;

constexpr std::size_t kPage = 4096;

Fd open_dir(const std::string& path) { return must(open_file(path, O_RDONLY | O_DIRECTORY)); }

classad::ClassAd standard_job() {
  classad::ClassAd ad;
  ad.set(job::attr::kJobUniverse, static_cast<int>(job::Universe::standard));
  return ad;
}

// Each test runs against a steady shadow, and against one that dies before every answer.
class Checkpoints : public ::testing::TestWithParam<bool> {
 protected:
  Checkpoints() { shadow.crashing = GetParam(); }

  wire::Credentials issue(const std::string& pool, const std::string& host,
                          wire::Role role = wire::Role::checkpoint) const {
    must(wire::create_authority(keys / pool));
    must(wire::issue_credentials(keys / pool, host, {role}, keys / host));
    return must(wire::Credentials::load(keys / host));
  }

  Result<Uploaded> upload(const std::string& memory, std::uint64_t epoch) {
    const TempDir dir;
    dir.write("pages-1.img", memory);
    return images.upload(open_dir(dir.path()).get(), {.epoch = epoch});
  }

  Result<std::string> download(const Checkpoint& checkpoint) {
    const TempDir dir;
    TRY(images.download(checkpoint, open_dir(dir.path()).get()));
    return dir.read("pages-1.img");
  }

  std::vector<std::uint64_t> epochs() {
    std::vector<std::uint64_t> found;
    for (const Checkpoint& checkpoint : must(images.list()))
      found.push_back(checkpoint.usable ? checkpoint.facts.epoch : 0);
    return found;
  }

  std::vector<std::string> chunks() const { return must(list_dir(spool / "7.0/images.1/chunks")); }

  TempDir keys, spool;
  test::LocalShadow shadow{standard_job(), {{7, 0}, 1}, {spool.path()}};
  Images images{shadow, issue("pool", "ws1"), "host#7.0#1", {{7, 0}, 1}};
};
INSTANTIATE_TEST_SUITE_P(Shadow, Checkpoints, ::testing::Bool(),
                         [](const auto& mode) { return mode.param ? "Crashing" : "Steady"; });

TEST_P(Checkpoints, AnotherWorkstationGetsBackTheSameFiles) {
  EXPECT_THAT(epochs(), ElementsAre());
  const std::map<std::string, std::string> files{
      {"empty.img", ""},
      {"core.img", "small"},
      {"pages-1.img", noise(3'000'001)},
      {"zeros.img", std::string(2'000'000, '\0') + "x" + std::string(9000, '\0')},
      {"text.img", std::string(2'000'000, 'a')}};
  const TempDir from, to;
  for (const auto& [name, content] : files) from.write(name, content);
  const Uploaded uploaded = must(images.upload(open_dir(from.path()).get(), {5, "open files", "x86"}));
  EXPECT_LT(uploaded.sent_bytes, 3'100'000);

  Images other(shadow, issue("pool", "ws2"), "host#7.0#1", {{7, 0}, 2});
  const std::vector<Checkpoint> listed = must(other.list());
  ASSERT_EQ(listed.size(), 1);
  ASSERT_OK(listed[0].usable);
  EXPECT_EQ(listed[0].signer, "ws1");
  EXPECT_EQ(listed[0].facts.files_state + listed[0].facts.platform, "open filesx86");
  EXPECT_EQ(listed[0].image_bytes, uploaded.image_bytes);
  ASSERT_OK(other.download(listed[0], open_dir(to.path()).get()));
  for (const auto& [name, content] : files) EXPECT_TRUE(to.read(name) == content) << name;
}

TEST_P(Checkpoints, OnePercentChangedSendsUnderFivePercentEvenScatteredAndShifted) {
  std::string memory = noise(4000 * kPage);
  const Uploaded first = must(upload(memory, 1));
  for (std::size_t page = 0; page < 4000; page += 100) ++memory[page * kPage + 7];
  memory.insert(3 * kPage, noise(kPage, 2));
  const Uploaded second = must(upload(memory, 2));
  EXPECT_LT(second.sent_bytes, first.sent_bytes / 50);
  EXPECT_TRUE(must(download(must(images.list()).at(0))) == memory);
}

TEST_P(Checkpoints, TwoAreKeptAndTheChunksOfOthersGo) {
  EXPECT_EQ(must(upload(noise(2'000'000, 1), 1)).oldest_epoch, 1);
  EXPECT_EQ(must(upload(noise(2'000'000, 2), 2)).oldest_epoch, 1);
  const std::size_t of_two = chunks().size();
  EXPECT_EQ(must(upload(noise(2'000'000, 3), 3)).oldest_epoch, 2);
  EXPECT_THAT(epochs(), ElementsAre(3, 2));
  EXPECT_EQ(chunks().size(), of_two);

  const Checkpoint older = must(images.list()).at(1);
  EXPECT_TRUE(must(download(older)) == noise(2'000'000, 2));
  ASSERT_OK(images.fall_back_to(older));
  EXPECT_THAT(epochs(), ElementsAre(2));
}

TEST_P(Checkpoints, ChunksOfWhichLittleIsUsedAreLetGo) {
  const std::string memory = noise(256 * kPage);
  must(upload(memory, 1));
  for (std::uint64_t epoch = 2; epoch < 5; ++epoch) must(upload(memory.substr(0, kPage), epoch));
  for (const std::string& name : chunks()) EXPECT_LT(spool.read("7.0/images.1/chunks/" + name).size(), 2 * kPage);
}

TEST_P(Checkpoints, DamageIsRefusedAndNotInherited) {
  must(upload(noise(2'000'000, 1), 1));
  const std::vector<std::string> older = chunks();
  must(upload(noise(2'000'000, 2), 2));
  for (const std::string& name : chunks()) {
    std::string content = spool.read("7.0/images.1/chunks/" + name);
    if (std::ranges::count(older, name) != 0 || content.size() < 100'000) continue;
    ++content[50'000];
    spool.write("7.0/images.1/chunks/" + name, content);
  }
  const std::vector<Checkpoint> listed = must(images.list());
  EXPECT_EQ(download(listed.at(0)).error().code, EBADMSG);
  EXPECT_TRUE(must(download(listed.at(1))) == noise(2'000'000, 1));

  must(upload(noise(2'000'000, 2), 3));
  EXPECT_TRUE(must(download(must(images.list()).at(0))) == noise(2'000'000, 2));
}

TEST_P(Checkpoints, AnyChunkThatIsChangedOrCutIsRefused) {
  const std::string memory = noise(300 * kPage) + std::string(300 * kPage, 'a');
  must(upload(memory, 1));
  const Checkpoint checkpoint = must(images.list()).at(0);
  for (const std::string& name : chunks()) {
    const std::string path = "7.0/images.1/chunks/" + name, good = spool.read(path);
    for (const std::string& bad : {good.substr(1) + "?", good.substr(0, good.size() / 2), noise(good.size(), 9)}) {
      spool.write(path, bad);
      const auto downloaded = download(checkpoint);
      EXPECT_EQ(downloaded ? 0 : downloaded.error().code, EBADMSG) << name;
    }
    spool.write(path, good);
  }
  EXPECT_TRUE(must(download(checkpoint)) == memory);
}

TEST_P(Checkpoints, FormatOneStillOpensAndIsFollowedByTheNewest) {
  const std::string memory = noise(2 * kPage);
  const auto store = [&](const std::string& content, pb::ChunkName* name) {
    std::string frame(ZSTD_compressBound(content.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(), 1));
    name->set_digest(sha256(frame));
    name->set_size(frame.size());
    spool.write("7.0/images.1/chunks/" + to_hex(name->digest()), frame);
  };
  pb::Manifest manifest;
  manifest.set_format(1);
  manifest.set_global_job_id("host#7.0#1");
  manifest.set_epoch(1);
  manifest.add_files()->set_name("pages-1.img");
  manifest.mutable_files(0)->set_size(memory.size());
  pb::Pack& pack = *manifest.add_packs();
  store(memory, pack.mutable_pages());
  store(sha256(memory.substr(0, kPage)).substr(0, 16) + sha256(memory.substr(kPage)).substr(0, 16),
        pack.mutable_hashes());
  pb::Extents extents;
  extents.add_pack(0), extents.add_slot(0), extents.add_count(2), extents.add_file(0), extents.add_page(0);
  store(extents.SerializeAsString(), manifest.add_extents());
  pb::SignedManifest sealed;
  sealed.set_manifest(manifest.SerializeAsString());
  const wire::Signature signature = must(issue("pool", "ws2").sign("checkpoint manifest", sealed.manifest()));
  sealed.set_certificate(signature.certificate);
  sealed.set_signature(signature.bytes);
  spool.write("7.0/images.1/1", sealed.SerializeAsString());

  must(upload(memory + "more", 2));
  const std::vector<Checkpoint> listed = must(images.list());
  EXPECT_TRUE(must(download(listed.at(0))) == memory + "more");
  EXPECT_TRUE(must(download(listed.at(1))) == memory);
}

TEST(PageHasher, GivesEachPagesSha256WithOrWithoutLanes) {
  PageHasher hasher(PageHasher::Lanes::if_possible);
  for (const std::size_t count : {3, 0, 256, 1, 17, 300}) {
    const std::string pages = noise(count * kPage, count);
    std::string wanted;
    for (std::size_t at = 0; at < pages.size(); at += kPage) wanted += sha256(pages.substr(at, kPage));
    EXPECT_TRUE(hasher.digests(pages) == wanted) << count;
  }
  EXPECT_EQ(hasher.uses_lanes(), path_exists("/usr/include/intel-ipsec-mb.h"));
}

TEST(Checksum, IsXxh3InItsStoredByteOrder) { EXPECT_EQ(to_hex(checksum("")), "99aa06d3014798d86001c324468d497f"); }

TEST_P(Checkpoints, OnlyWhatACheckpointHostSignedForThisJobIsBelieved) {
  must(upload("good", 1));
  const std::string second = "7.0/images.1/2";
  pb::SignedManifest original;
  ASSERT_TRUE(original.ParseFromString(spool.read("7.0/images.1/1")));
  const auto forged = [&](const std::function<void(pb::Manifest&)>& change,
                          const std::optional<wire::Credentials>& signer) {
    pb::SignedManifest sealed = original;
    pb::Manifest manifest;
    EXPECT_TRUE(manifest.ParseFromString(sealed.manifest()));
    manifest.set_epoch(2);
    if (change) change(manifest);
    sealed.set_manifest(manifest.SerializeAsString());
    if (signer) {
      const wire::Signature signature = must(signer->sign("checkpoint manifest", sealed.manifest()));
      sealed.set_certificate(signature.certificate);
      sealed.set_signature(signature.bytes);
    }
    return sealed.SerializeAsString();
  };
  const wire::Credentials trusted = issue("pool", "ws2");
  const std::map<std::string, std::string> refused{
      {"garbage", "garbage"},
      {"empty", ""},
      {"edited", forged({}, {})},
      {"without the role", forged({}, issue("pool", "plain", wire::Role::workstation))},
      {"another pool", forged({}, issue("other", "stranger"))},
      {"another job", forged([](pb::Manifest& manifest) { manifest.set_global_job_id("host#8.0#1"); }, trusted)},
      {"newer format", forged([](pb::Manifest& manifest) { manifest.set_format(3); }, trusted)},
  };
  for (const auto& [name, content] : refused) {
    spool.write(second, content);
    EXPECT_THAT(epochs(), ElementsAre(0, 1)) << name;
    EXPECT_FALSE(download(must(images.list()).at(0))) << name;
  }
  spool.write(second, forged({}, trusted));
  EXPECT_THAT(epochs(), ElementsAre(2, 1));
}

TEST_P(Checkpoints, AnUploadCutShortAtAnyRequestKeepsTheLast) {
  must(upload(noise(1'200'000, 1), 1));
  for (std::uint64_t served = 0;; ++served) {
    ASSERT_LT(served, 100);
    // A crashing shadow would serve the requests that are meant to be lost.
    shadow.crashing = false;
    shadow.before_request = [&, last = shadow.requests + served](const wire::Frame& request) {
      shadow.cancelled = request.id > last;
    };
    const bool committed = static_cast<bool>(upload(noise(1'200'000, 2), 2));
    shadow.before_request = nullptr;
    shadow.cancelled = false;
    shadow.crashing = GetParam();
    EXPECT_TRUE(must(download(must(images.list()).at(0))) == noise(1'200'000, committed ? 2 : 1)) << served;
    if (committed) break;
  }
}

TEST_P(Checkpoints, ChunksLostBeforeTheCommitAreSentAgain) {
  bool lost = false;
  shadow.crashing = false;
  shadow.before_request = [&](const wire::Frame& frame) {
    pb::ImagesRequest request;
    must(frame.parse(request));
    if (request.has_commit() && !std::exchange(lost, true)) spool.write("7.0/images.1/chunks/" + chunks().at(0), "");
  };
  must(upload(noise(100'000), 1));
  EXPECT_TRUE(lost);
  EXPECT_TRUE(must(download(must(images.list()).at(0))) == noise(100'000));
}

TEST_P(Checkpoints, AFullDiskKeepsTheLastAndSaysSo) {
  SKIP_UNLESS(::unshare(CLONE_NEWNS) == 0 && ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
                  ::mount("tmpfs", spool.path().c_str(), "tmpfs", 0, "size=3m") == 0,
              "mounting a small disk needs root");
  const std::shared_ptr<void> mounted(nullptr, [&](void*) { ::umount2(spool.path().c_str(), MNT_DETACH); });
  must(upload(noise(1'000'000, 1), 1));
  const auto refused = upload(noise(6'000'000, 2), 2);
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().code, ENOSPC);
  EXPECT_THAT(one_line(refused.error()), ::testing::HasSubstr("make room"));
  EXPECT_TRUE(must(download(must(images.list()).at(0))) == noise(1'000'000, 1));
  EXPECT_OK(upload(noise(1'000'000, 3), 3));
}

TEST_P(Checkpoints, ANewerStoreIsLeftAlone) {
  spool.write("7.0/images.2/1", "");
  EXPECT_EQ(images.list().error().code, ENOTSUP);
  EXPECT_FALSE(upload("memory", 1));
  EXPECT_THAT(must(list_dir(spool / "7.0")), ElementsAre("images.2"));
}

TEST(Tree, ComesBackTheSameUnderOtherIds) {
  const bool root = ::geteuid() == 0;
  const TreeOwners own{::geteuid(), ::getegid(), ::geteuid(), ::getegid()};
  const TreeOwners before = root ? TreeOwners{5001, 5002, 0, 0} : own;
  const TreeOwners after = root ? TreeOwners{6001, 6002, 6003, 6004} : own;
  const TempDir from, to, work;
  from.write("a/big", noise(700'001), 0640);
  from.write("a/small", "small", 0400);
  from.write("empty", "");
  const Fd sparse = must(open_file(from / "sparse", O_WRONLY | O_CREAT));
  ASSERT_OK(write_all_at(sparse.get(), "end", std::uint64_t{8} << 30));
  const std::array times{timespec{1000, 1}, timespec{2000, 2}};
  ASSERT_TRUE(::link((from / "a/big").c_str(), (from / "hard").c_str()) == 0 &&
              ::symlink(work.write("outside", "secret").c_str(), (from / "link").c_str()) == 0 &&
              ::mkfifo((from / "fifo").c_str(), 0620) == 0 && ::chmod(from.path().c_str(), 01777) == 0 &&
              ::chown((from / "a/big").c_str(), before.job_uid, before.job_gid) == 0 &&
              ::utimensat(AT_FDCWD, (from / "a").c_str(), times.data(), 0) == 0);
  const Fd socket = must(wire::listen_local(from / "socket"));

  const Fd archive = must(open_file(work / "archive", O_RDWR | O_CREAT));
  ASSERT_OK(pack_tree(open_dir(from.path()).get(), archive.get(), before));
  ASSERT_OK(unpack_tree(archive.get(), open_dir(to.path()).get(), after));

  const auto look = [](const std::string& path) {
    struct stat info{};
    EXPECT_EQ(::lstat(path.c_str(), &info), 0) << path;
    return info;
  };
  for (const std::string name : {".", "a", "a/big", "a/small", "empty", "sparse", "hard", "link", "fifo"}) {
    const struct stat was = look(from / name), is = look(to / name);
    EXPECT_EQ(std::tie(is.st_mode, is.st_mtim.tv_sec, is.st_mtim.tv_nsec),
              std::tie(was.st_mode, was.st_mtim.tv_sec, was.st_mtim.tv_nsec))
        << name;
    EXPECT_TRUE(S_ISDIR(is.st_mode) || is.st_size == was.st_size) << name;
    EXPECT_EQ(is.st_uid, name == "a/big" || name == "hard" ? after.job_uid : after.root_uid) << name;
  }
  EXPECT_TRUE(to.read("hard") == noise(700'001));
  EXPECT_EQ(to.read("a/small"), "small");
  EXPECT_EQ(look(to / "hard").st_ino, look(to / "a/big").st_ino);
  EXPECT_LT(look(to / "sparse").st_blocks, 2048);
  EXPECT_EQ(must(read_at(must(open_file(to / "sparse", O_RDONLY)).get(), 9, std::uint64_t{8} << 30)), "end");
  EXPECT_EQ(look(work / "outside").st_uid, ::geteuid());
  EXPECT_FALSE(path_exists(to / "socket"));

  ASSERT_EQ(::ftruncate(archive.get(), 100'000), 0);
  const TempDir again;
  EXPECT_FALSE(unpack_tree(archive.get(), open_dir(again.path()).get(), after));
}

}  // namespace
}  // namespace gleaner::startd
