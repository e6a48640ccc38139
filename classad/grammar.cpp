// The only file that includes ANTLR: it runs the generated parser and builds our tree from the result.
#include <algorithm>
#include <mutex>

#include "ClassAdLexer.h"
#include "ClassAdParser.h"
#include "antlr4-runtime.h"
#include "classad/ascii.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

using antlr4::ParserRuleContext;
using antlr4::Token;
using antlr4::tree::ParseTree;
using antlr4::tree::TerminalNode;
using Lexer = generated::ClassAdLexer;
using Parser = generated::ClassAdParser;

// Unwinds ANTLR and the builder. It never leaves this file.
struct Refusal {
  std::size_t offset;
  std::string message;
};

std::string too_deep(const ParseRules& rules) {
  return "the expression is nested more than " + std::to_string(rules.max_depth) +
         " levels deep; move parts of it into attributes of their own";
}

// ANTLR reads UTF-8 and knows one rule for escapes. So it gets a copy of the same length, with a placeholder for
// each byte outside ASCII and for each backslash that the old syntax takes literally.
std::string masked(std::string_view text, Syntax syntax) {
  std::string copy(text);
  for (std::size_t i = 0; i < copy.size(); ++i) {
    const bool literal_backslash = syntax == Syntax::old && copy[i] == '\\' && !escapes_quote(text, i);
    if (literal_backslash || copy[i] == '\0' || static_cast<unsigned char>(copy[i]) > 0x7f) copy[i] = '\x7f';
  }
  return copy;
}

std::string_view slice(std::string_view text, const Token* token) {
  return text.substr(token->getStartIndex(), token->getStopIndex() + 1 - token->getStartIndex());
}

// For a message: short, and with nothing that a terminal would act on.
std::string shown(std::string_view token) {
  constexpr std::size_t kLongest = 40;
  std::string text(token.substr(0, kLongest));
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  if (token.size() > kLongest) text += "...";
  return token.starts_with('"') ? text : '"' + text + '"';
}

// Says what is wrong at the token where parsing stopped.
class Explainer {
 public:
  Explainer(std::string_view text, antlr4::CommonTokenStream& tokens) : text_(text), tokens_(tokens) {}

  Refusal explain(const Token* token) const {
    if (token->getType() == Token::EOF) return explain_end(token->getTokenIndex());
    const std::string_view word = slice(text_, token);
    return {token->getStartIndex(), describe(token, word)};
  }

 private:
  std::string describe(const Token* token, std::string_view word) const {
    if (token->getType() == Lexer::BAD_NUMBER) {
      return shown(word) + " is not a number; write one such as 17, 0.5 or 2e3, with no unit or leading zero";
    }
    if (word.starts_with("/*")) return "this comment is never closed; end it with */";
    if (token->getType() == Lexer::UNCLOSED || word == "\"" || word == "'") {
      return std::string("this quote is never closed; end it with ") + word[0];
    }
    if (static_cast<unsigned char>(word[0]) > 0x7f) {
      return "unexpected character outside ASCII; put text between plain double quotes";
    }
    std::string message = "unexpected " + shown(word);
    if (token->getTokenIndex() > 0) message += " after " + shown(word_at(token->getTokenIndex() - 1));
    if (word == "=") message += "; to compare, write ==";
    if (equal_folded(word, "and")) message += "; write &&";
    if (equal_folded(word, "or")) message += "; write ||";
    return message;
  }

  Refusal explain_end(std::size_t count) const {
    if (count == 0) return {0, "the expression is empty"};
    const Token* last = tokens_.get(count - 1);
    const std::string_view word = slice(text_, last);
    const bool complete = last->getType() == Lexer::WORD || last->getType() == Lexer::CONSTANT ||
                          last->getType() == Lexer::NUMBER ||
                          std::string_view(")]}\"';").find(word.back()) != word.npos;
    if (!complete) return {last->getStopIndex() + 1, "expected a value after " + shown(word)};

    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view mark = word_at(i);
      if (mark == "(" || mark == "[" || mark == "{" || mark == "?") open.push_back(i);
      if ((mark == ")" || mark == "]" || mark == "}" || mark == ":") && !open.empty()) open.pop_back();
    }
    if (open.empty()) return {last->getStopIndex() + 1, "the expression ends too soon"};
    const std::string_view mark = word_at(open.back());
    const char partner = ")]}:"[std::string_view("([{?").find(mark)];
    return {tokens_.get(open.back())->getStartIndex(), "this " + shown(mark) + " has no matching \"" + partner + '"'};
  }

  std::string_view word_at(std::size_t index) const { return slice(text_, tokens_.get(index)); }

  std::string_view text_;
  antlr4::CommonTokenStream& tokens_;
};

// Stops at the first error, where ANTLR would try to recover.
class FirstError : public antlr4::DefaultErrorStrategy {
 public:
  explicit FirstError(const Explainer& explainer) : explainer_(explainer) {}
  void reportError(antlr4::Parser*, const antlr4::RecognitionException& error) override {
    throw explainer_.explain(error.getOffendingToken());
  }
  Token* recoverInline(antlr4::Parser* parser) override { throw explainer_.explain(parser->getCurrentToken()); }
  void sync(antlr4::Parser*) override {}

 private:
  const Explainer& explainer_;
};

// Bounds the generated parser's recursion, all of which goes through the rule `expr`.
class BoundedParser : public Parser {
 public:
  BoundedParser(antlr4::TokenStream* tokens, const ParseRules& rules) : ClassAdParser(tokens), rules_(rules) {}
  using ClassAdParser::enterRecursionRule;
  void enterRecursionRule(ParserRuleContext* context, std::size_t state, std::size_t rule, int level) override {
    // One more than the tree's depth, since a negative number is a leaf of the tree but two levels here.
    if (std::ssize(_precedenceStack) > rules_.max_depth + 1) {
      throw Refusal{getCurrentToken()->getStartIndex(), too_deep(rules_)};
    }
    ClassAdParser::enterRecursionRule(context, state, rule, level);
  }

 private:
  const ParseRules& rules_;
};

class Builder {
 public:
  Builder(std::string_view text, const ParseRules& rules) : text_(text), rules_(rules) {}

  // A long chain is a parse that leans left, so that side is walked in a loop.
  Expr expr(ParseTree* tree) {
    std::vector<ParserRuleContext*> spine;
    for (; is<Parser::ExprContext>(tree->children[0]); tree = tree->children[0]) spine.push_back(rule(tree));
    Expr result = bounded(is<Parser::UnaryContext>(tree) ? unary(tree) : atom(tree->children[0]), tree);
    while (!spine.empty()) {
      ParserRuleContext* step = spine.back();
      if (is<Parser::BinaryContext>(step)) {
        result = chain(std::move(result), spine);
      } else {
        result = suffix(std::move(result), step);
        spine.pop_back();
      }
      result = bounded(std::move(result), step);
    }
    return result;
  }

 private:
  template <class Context>
  static bool is(ParseTree* tree) {
    return dynamic_cast<Context*>(tree) != nullptr;
  }
  static ParserRuleContext* rule(ParseTree* tree) { return static_cast<ParserRuleContext*>(tree); }
  static Token* first_token(ParseTree* tree) {
    auto* terminal = dynamic_cast<TerminalNode*>(tree);
    return terminal != nullptr ? terminal->getSymbol() : rule(tree)->getStart();
  }
  std::string_view word(ParseTree* tree) const { return slice(text_, first_token(tree)); }
  [[noreturn]] static void refuse(ParseTree* tree, std::string message) {
    throw Refusal{first_token(tree)->getStartIndex(), std::move(message)};
  }

  Expr bounded(Expr result, ParseTree* tree) const {
    if (result.depth() > rules_.max_depth) refuse(tree, too_deep(rules_));
    return result;
  }

  // Takes the run of one operator off the end of `spine`.
  Expr chain(Expr first, std::vector<ParserRuleContext*>& spine) {
    const auto op_of = [this](ParserRuleContext* step) { return binary_operator(word(step->children[1])); };
    const Op op = *op_of(spine.back());
    std::vector<Expr> operands{std::move(first)};
    for (; !spine.empty() && op_of(spine.back()) == op; spine.pop_back()) {
      operands.push_back(expr(spine.back()->children[2]));
    }
    return Expr::chain(op, std::move(operands));
  }

  Expr suffix(Expr base, ParserRuleContext* step) {
    const auto& parts = step->children;
    if (is<Parser::SelectContext>(step)) return Expr::select(std::move(base), name(parts[2]));
    Expr second = expr(is<Parser::ExprContext>(parts[2]) ? parts[2] : parts[3]);
    if (is<Parser::SubscriptContext>(step)) return Expr::subscript(std::move(base), std::move(second));
    if (parts.size() == 4) return Expr::binary(Op::elvis, std::move(base), std::move(second));
    return Expr::conditional(std::move(base), std::move(second), expr(parts[4]));
  }

  Expr unary(ParseTree* tree) {
    const Op op = *unary_operator(word(tree->children[0]));
    ParseTree* operand = tree->children[1];
    // The lowest integer exists only with its sign.
    if (op == Op::negate && is<Parser::NumberContext>(operand->children[0]) && word(operand) == "9223372036854775808") {
      return Expr::of(INT64_MIN);
    }
    return Expr::unary(op, expr(operand));
  }

  Expr atom(ParseTree* tree) {
    if (is<Parser::ConstantContext>(tree)) return *word_literal(word(tree));
    if (is<Parser::NumberContext>(tree)) return number(tree);
    if (is<Parser::StringsContext>(tree)) return strings(tree);
    if (is<Parser::AbsoluteContext>(tree)) return Expr::absolute(name(tree->children[1]));
    if (is<Parser::ParenthesesContext>(tree)) return Expr::parentheses(expr(tree->children[1]));
    if (is<Parser::ListContext>(tree)) return Expr::list(expressions(tree));
    if (is<Parser::AdContext>(tree)) return ad(tree);
    return tree->children.size() == 1 ? Expr::attribute(name(tree)) : call(tree);
  }

  Expr number(ParseTree* tree) const {
    std::optional<Expr> value = number_literal(word(tree));
    if (!value) refuse(tree, shown(word(tree)) + " is too large for an integer; add .0 to make it a real");
    return std::move(*value);
  }

  Expr strings(ParseTree* tree) const {
    std::string joined;
    for (ParseTree* part : tree->children) joined += unquoted(part);
    return Expr::of(joined);
  }

  Expr call(ParseTree* tree) {
    Expr result = Expr::call(name(tree), expressions(tree));
    if (!rules_.stored && is_bad_time_literal(result)) {
      refuse(tree, R"(this is not a time; write absTime("2024-05-17T09:30:00Z") or relTime("1+02:30:00"))");
    }
    return result;
  }

  Expr ad(ParseTree* tree) {
    std::vector<Attribute> attributes;
    for (ParseTree* part : tree->children) {
      if (is<Parser::DefinitionContext>(part)) attributes.push_back({name(part), expr(part->children[2])});
    }
    return Expr::of(ClassAd(std::move(attributes)));
  }

  std::vector<Expr> expressions(ParseTree* tree) {
    std::vector<Expr> items;
    for (ParseTree* part : tree->children) {
      if (is<Parser::ExprContext>(part)) items.push_back(expr(part));
    }
    return items;
  }

  Name name(ParseTree* tree) const { return word(tree).starts_with('\'') ? Name(unquoted(tree)) : Name(word(tree)); }

  std::string unquoted(ParseTree* tree) const {
    const std::string_view quoted = word(tree);
    std::optional<std::string> bytes = unescape(quoted.substr(1, quoted.size() - 2), rules_);
    if (!bytes) refuse(tree, "text can't hold a NUL character");
    return std::move(*bytes);
  }

  std::string_view text_;
  const ParseRules& rules_;
};

Expr parse_or_refuse(std::string_view text, const ParseRules& rules) {
  antlr4::ANTLRInputStream input(masked(text, rules.syntax));
  Lexer lexer(&input);
  lexer.removeErrorListeners();
  antlr4::CommonTokenStream tokens(&lexer);
  if (const Token* extra = tokens.LT(static_cast<ssize_t>(std::min(rules.max_tokens, text.size()) + 1));
      extra->getType() != Token::EOF) {
    throw Refusal{extra->getStartIndex(),
                  "the expression has more than " + std::to_string(rules.max_tokens) + " names, values and operators"};
  }
  const Explainer explainer(text, tokens);
  BoundedParser parser(&tokens, rules);
  parser.removeErrorListeners();
  parser.setErrorHandler(std::make_shared<FirstError>(explainer));
  parser.getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(antlr4::atn::PredictionMode::SLL);
  return Builder(text, rules).expr(parser.whole()->expr());
}

}  // namespace

Parsed<Expr> parse_by_grammar(std::string_view text, const ParseRules& rules) {
  static std::mutex mutex;  // ANTLR's parsers share caches, which not every version guards fully.
  const std::lock_guard lock(mutex);
  try {
    return parse_or_refuse(text, rules);
  } catch (Refusal& refusal) {
    return error_at(text, refusal.offset, std::move(refusal.message));
  }
}

}  // namespace gleaner::classad
