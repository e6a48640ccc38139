// startd/starter/shared.h: the inside of a Workstation. Starters' threads share it, and none of them changes it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "startd/criu/criu.h"
#include "startd/gpus/inventory.h"
#include "startd/redirect/content_cache.h"
#include "startd/sandbox/sandbox.h"
#include "startd/starter/limits.h"
#include "startd/starter/patrol.h"
#include "startd/starter/starter.h"
#include "startd/transfer/input_cache.h"

namespace gleaner::startd {

struct Workstation::Shared {
  wire::Credentials credentials;
  std::string uid_domain, file_system_domain;
  std::unique_ptr<SandboxHost> sandboxes;
  LimitRules limit_rules;
  std::unique_ptr<Patrol> patrol;
  GpuInventory gpus;
  std::unique_ptr<InputCache> inputs;
  std::optional<std::string> java;
  std::string rsh_program;
  std::string node_address, usual_address;  // NODE_ADDRESS and IP_ADDRESS.

  // Standard jobs need both. Without them, `checkpointing_problem` says why.
  std::optional<Criu> criu;
  std::unique_ptr<ContentCache> contents;
  std::string checkpointing_problem;

  classad::ClassAd abilities;
};

}  // namespace gleaner::startd
