// job/steps.h: what each submit command means, as the steps of job/draft.h. They run in the order given here.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/draft.h"

namespace gleaner::job {

// +Name, the commands that only set one attribute, the universe, the arguments and the environment.
void add_program_steps(const Description& description, std::vector<Step>& steps);
// The folder, the executable, the standard streams, the log and file transfer.
void add_file_steps(std::vector<Step>& steps);
// The nodes of a parallel job.
void add_parallel_steps(std::vector<Step>& steps);
// Holds, retries, schedules, signals, accounting and mail.
void add_policy_steps(std::vector<Step>& steps);
// Requests, Requirements and Rank.
void add_resource_steps(std::vector<Step>& steps);

// The `shell` command. Beside an executable, that name is the user's own macro.
std::optional<std::string> shell_line(Draft& job);
// Without the double quotes around it, if it has them.
std::string_view unquoted(std::string_view text);
// The trimmed pieces between commas, without the empty ones.
std::vector<std::string> comma_list(std::string_view text);
// The index in `choices` of the command's value, which is refused if it is none of them.
std::optional<std::size_t> choice(Draft& job, std::string_view command, const std::vector<std::string_view>& choices);

}  // namespace gleaner::job
