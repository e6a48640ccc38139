// tests/simulator/studies.h: short ways to run a study.
#pragma once

#include "base/files.h"
#include "simulator/simulation.h"
#include "tests/support/testing.h"

namespace gleaner::simulator {

inline Study study_of(std::string text, const Variations& variations = {}) {
  return test::must(read_study(std::move(text), "a.sim", variations));
}

inline Books books_of(std::string text, const Variations& variations = {}, const Witness& witness = {}) {
  return test::must(simulate(study_of(std::move(text), variations), witness));
}

inline std::string example(const std::string& name) { return test::source_dir() + "/examples/simulate/" + name; }

inline Books books_of_example(const std::string& name, const Variations& variations) {
  const Study study = test::must(read_study(test::must(read_file(example(name))), example(name), variations));
  for (const Diagnostic& warning : study.warnings) ADD_FAILURE() << render(warning);
  return test::must(simulate(study));
}

}  // namespace gleaner::simulator
