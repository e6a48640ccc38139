// outside AD EXPRESSION: prints the value. It includes every installed header.
#include <classad/bounds.h>
#include <classad/codec.h>
#include <classad/match.h>
#include <classad/parse.h>
#include <classad/print.h>

#include <iostream>

int main(int count, char** words) {
  namespace classad = gleaner::classad;
  if (count != 3) return 2;
  const auto ad = classad::parse_ad(words[1]);
  const auto expression = classad::parse_expr(words[2]);
  if (!ad || !expression) return 1;
  std::cout << to_string(classad::evaluate(*expression, *ad)) << '\n';
}
