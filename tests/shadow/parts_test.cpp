#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <future>

#include "base/files.h"
#include "shadow/event_logs.h"
#include "shadow/grants.h"
#include "shadow/log_file.h"
#include "shadow/mail.h"
#include "shadow/run.h"
#include "tests/support/testing.h"

namespace gleaner::shadow {
namespace {

using test::TempDir;

// Runs the loop until a handler stops it.
void run(wire::Loop& loop) {
  wire::Timer deadline(loop);
  deadline.after(60s, [&] {
    ADD_FAILURE() << "the loop was not stopped";
    loop.stop();
  });
  loop.run();
}

TEST(Grants, ServeOnlyTheNewestRunOverItsOwnLiveClaim) {
  const job::ClaimId a{1}, b{2};
  const job::RunId first{{1, 0}, 1}, second{{1, 0}, 2}, other{{1, 1}, 1};
  const Places places;
  Grants grants;
  const auto grant = [&](job::ClaimId claim, const job::RunId& id) {
    grants.set_key(claim, "key");
    grants.grant(claim, id, std::make_shared<shadow::Run>(id, "", places));
  };
  grant(a, first);
  grant(a, other);
  EXPECT_TRUE(grants.find(a, first));
  EXPECT_FALSE(grants.find(b, first));
  grant(b, second);
  grant(a, first);
  EXPECT_FALSE(grants.find(a, first));
  EXPECT_FALSE(grants.find(a, second));
  EXPECT_TRUE(grants.find(b, second));
  EXPECT_TRUE(grants.end(second));
  EXPECT_FALSE(grants.find(a, first));
  EXPECT_TRUE(grants.end(first));  // Its ad is kept until it is settled.

  EXPECT_TRUE(grants.attach(other, 7, 10));
  EXPECT_TRUE(grants.attach(other, 7, 12));
  EXPECT_TRUE(grants.attach(other, 8, 11));
  EXPECT_FALSE(grants.attach(other, 7, 10));
  grants.set_key(a, "");
  EXPECT_FALSE(grants.find(a, other));
}

TEST(Workers, StuckKeysHoldUpOnlyThemselves) {
  wire::Loop loop;
  std::promise<void> disk;
  std::vector<int> order;
  {
    Workers workers(loop);
    const std::shared_future<void> stuck = disk.get_future();
    for (int key = 0; key < 40; ++key) {
      workers.run(std::to_string(key), [stuck] {
        stuck.wait();
        return wire::Callback();
      });
    }
    for (int task = 0; task < 100; ++task) {
      workers.run("0", [&, task] {
        order.push_back(task);
        return wire::Callback();
      });
    }
    workers.run("free", [&] { return [&] { loop.stop(); }; });
    run(loop);
    EXPECT_TRUE(order.empty());
    disk.set_value();
  }
  EXPECT_EQ(order.size(), 100);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(LogFile, AReplayAddsOnlyWhatIsMissing) {
  const std::string a = "000 (001.000.000) a\n...\n", b = "010 (001.000.000) b\n\tmore\n...\n";
  const std::string other = "001 (009.000.000) x\n...\n";
  const struct {
    const char* name;
    std::string before, after;
  } cases[] = {
      {"nothing written", "", a + b + b},
      {"all written", a + b + b, a + b + b},
      {"one of two alike", a + b, a + b + b},
      {"among others'", other + a + other + b + other, other + a + other + b + other + b},
      {"torn", a + b.substr(0, 22), a + b + b},
      {"torn at the last byte", a + b + b.substr(0, b.size() - 1), a + b + b},
      {"zeros from a power cut", a + b.substr(0, 5) + std::string(40, '\0'), a + b + b},
      {"someone's unfinished line", "notes", "notes\n" + a + b + b},
      {"after someone's notes", "notes\n" + a, "notes\n" + a + b + b},
  };
  for (const auto& c : cases) {
    const TempDir dir;
    for (int replay = 0; replay < 2; ++replay) {
      if (replay == 0) dir.write("log", c.before);
      ASSERT_OK(append_events(dir / "log", {a, b, b}, true));
      EXPECT_EQ(dir.read("log"), c.after) << c.name;
    }
  }
}

TEST(EventLogs, ABadOrHungLogIsReportedAndHoldsUpNoOther) {
  const TempDir dir;
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0644), 0);
  wire::Loop loop;
  std::promise<void> disk;
  Workers workers(loop);
  workers.run(EventLogs::queue_of(dir / "hung"), [&] {
    disk.get_future().wait();
    return wire::Callback();
  });
  std::string problems;
  EventLogs logs(
      loop, workers,
      [&](const pb::Logged& logged) {
        problems += logged.problem();
        EXPECT_LE(logged.synced(), logged.written());
        if (logged.synced() == 4 && dir.read("good") == "good\n") loop.stop();
      },
      2s);
  pb::LogEvents events;
  for (const std::string name : {"fifo", "hung", "absent/log", "good"}) {
    pb::LogEvent& event = *events.add_events();
    event.set_sequence(events.events_size());
    event.set_path(dir / name);
    event.set_text(name + "\n");
  }
  logs.append(events);
  run(loop);
  disk.set_value();
  for (const char* name : {"fifo", "hung", "absent/log"}) EXPECT_THAT(problems, ::testing::HasSubstr(dir / name));
  ASSERT_TRUE(workers.wait_until_idle(60s));
  EXPECT_EQ(dir.read("hung"), "hung\n");
}

TEST(Mail, UsersTextStaysText) {
  const TempDir dir;
  const std::string script = fmt::format("#!/bin/sh\n{{ printf '[%s]' \"$@\"; cat; }} > {}\n", dir / "sent");
  pb::Mail mail;
  mail.set_to("ann@example.org, bob");
  mail.set_subject("$(done)\nBcc: eve");
  mail.set_body("one\n~!touch x\n.\ntwo\n");
  ASSERT_OK(send_mail(dir.write("mail", script, 0755), mail));
  EXPECT_EQ(dir.read("sent"), "[-s][$(done)\\nBcc: eve][ann@example.org][bob]one\n ~!touch x\n .\ntwo\n");
  ASSERT_OK(send_mail(dir.write("sendmail", script, 0755), mail));
  EXPECT_THAT(dir.read("sent"),
              ::testing::StartsWith("[-oi][ann@example.org][bob]To: ann@example.org, bob\nSubject: "));
  EXPECT_THAT(dir.read("sent"), ::testing::Not(::testing::HasSubstr("\nBcc")));
  for (const char* to : {"", "-oQ/tmp", "ann -X log", "|cat", "/tmp/file", "ann\nBcc:eve"}) {
    mail.set_to(to);
    EXPECT_FALSE(send_mail(dir / "mail", mail)) << to;
  }
}

}  // namespace
}  // namespace gleaner::shadow
