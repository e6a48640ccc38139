// wire/client.h: blocking, typed clients of this host's daemons, for tools. They use Unix sockets, so the kernel
// says who is calling and no tool needs a key. A daemon that is restarting makes them wait, up to a deadline.
// Other hosts' daemons can be read through the master's gateway.
#pragma once

#include <functional>
#include <memory>

#include "classad/classad.h"
#include "config/config.h"
#include "job/ids.h"
#include "wire/collector.pb.h"
#include "wire/schedd.pb.h"

namespace gleaner::wire {

class BlockingLink;

// Where a daemon listens: $(RUN)/schedd.sock, or $(RUN)/startd-ws1.sock with a local name. Names are lower-cased.
std::string socket_path(const config::Config& config, std::string_view daemon, std::string_view local_name = {});

using AdSink = std::function<void(classad::ClassAd)>;

class ScheddClient {
 public:
  static Result<ScheddClient> connect(const config::Config& config);
  // To the schedd of another submit host, which only answers queries.
  static Result<ScheddClient> connect_to(const config::Config& config, std::string_view host);
  ScheddClient(ScheddClient&&) noexcept;
  ~ScheddClient();

  bool is_local() const { return local_; }

  Result<std::int32_t> new_cluster();
  // A cluster's ad, and then how each of its jobs differs from it. Nothing is queued before commit().
  Status add_cluster(std::int32_t cluster, const classad::ClassAd& cluster_ad);
  Status add_job(const classad::ClassAd& differences);
  Status commit();

  // Returns the last batch, which has the totals.
  Result<pb::JobBatch> query(const pb::JobQuery& query, const AdSink& sink);
  Result<pb::Acted> act(const pb::Act& act);
  Result<pb::Peeked> peek(const pb::PeekJob& peek);
  // A job's runs, past and present. A proc of -1 is the whole cluster.
  Result<pb::RunRecords> runs(job::JobId id);
  // All the batches as one.
  Result<pb::UseBatch> use(const pb::UseQuery& query);

 private:
  explicit ScheddClient(std::unique_ptr<BlockingLink> link);
  Status send_added();

  std::unique_ptr<BlockingLink> link_;
  pb::ToSchedd added_;
  std::size_t added_bytes_ = 0;
  bool local_ = true;
};

class CollectorClient {
 public:
  // On any host of the pool. `patience` is the longest wait for any one reply.
  static Result<CollectorClient> connect(const config::Config& config,
                                         std::chrono::milliseconds patience = std::chrono::minutes(1));
  CollectorClient(CollectorClient&&) noexcept;
  ~CollectorClient();

  Status query(const pb::AdQuery& query, const AdSink& sink);
  // Until a batch is empty or refused. The next is made while the collector takes the last.
  Status publish(const std::function<pb::AdChanges()>& next_batch);
  Status reschedule();

 private:
  explicit CollectorClient(std::unique_ptr<BlockingLink> link);
  std::unique_ptr<BlockingLink> link_;
};

// Tells a startd that its owner is at the keyboard, and returns once it has acted.
Status report_owner_activity(const std::string& startd_socket);

}  // namespace gleaner::wire
