// ANTLR takes milliseconds to warm up, which is longer than a tool should take to run. This parser reads everyday
// expressions, and gives up on the rest: comments, quoted names, adjacent strings, deep nesting and every mistake.
#include "classad/ascii.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

constexpr int kMaxNesting = 100;

class QuickParser {
 public:
  QuickParser(std::string_view text, const ParseRules& rules) : text_(text), rules_(rules) { advance(); }

  std::optional<Expr> whole() {
    Expr result = expression();
    return kind_ == Token::end ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  enum class Token { word, number, string, mark, end, failed };

  // Nothing matches a failed token and advance() never leaves one, so every rule returns at once.
  Expr fail() {
    kind_ = Token::failed;
    token_ = {};
    binary_.reset();
    return {};
  }

  char at(std::size_t index) const { return index < text_.size() ? text_[index] : '\0'; }

  void advance() {
    if (kind_ == Token::failed) return;
    while (is_space(at(next_))) ++next_;
    const std::size_t start = next_;
    kind_ = scan();
    if (kind_ == Token::failed || (kind_ != Token::end && ++count_ > rules_.max_tokens)) return void(fail());
    token_ = text_.substr(start, next_ - start);
    const bool may_join = kind_ == Token::mark || (kind_ == Token::word && is_reserved(token_));
    binary_ = may_join ? binary_operator(token_) : std::nullopt;
  }

  Token scan() {
    if (next_ == text_.size()) return Token::end;
    const char first = at(next_);
    if (starts_word(first)) {
      while (continues_word(at(next_))) ++next_;
      return Token::word;
    }
    if (is_digit(first) || (first == '.' && is_digit(at(next_ + 1)))) return scan_number();
    return first == '"' ? scan_string() : scan_mark();
  }

  Token scan_number() {
    if (at(next_) == '0' && is_digit(at(next_ + 1))) return Token::failed;
    const auto digits_from = [this](std::size_t start) {
      if (!is_digit(at(start))) return;
      for (next_ = start; is_digit(at(next_));) ++next_;
    };
    digits_from(next_);
    if (at(next_) == '.') digits_from(next_ + 1);
    if (lower(at(next_)) == 'e') digits_from(next_ + (at(next_ + 1) == '+' || at(next_ + 1) == '-' ? 2 : 1));
    return continues_word(at(next_)) || at(next_) == '.' ? Token::failed : Token::number;
  }

  Token scan_string() {
    plain_string_ = true;
    for (++next_; next_ < text_.size(); ++next_) {
      const char c = text_[next_];
      if (c == '"') {
        ++next_;
        return Token::string;
      }
      if (c == '\\' || c == '\0') plain_string_ = false;
      if (c == '\\' && (rules_.syntax == Syntax::current || escapes_quote(text_, next_))) ++next_;
    }
    return Token::failed;
  }

  // A comment's opening reads as two operators in a row, which no rule accepts.
  Token scan_mark() {
    const std::string_view rest = text_.substr(next_);
    if (std::string_view("=!<>&|?").find(rest[0]) != std::string_view::npos) {
      for (const std::string_view mark : {"&&", "||", "==", "!=", ">=", "<=", "=?=", "=!=", "?:", ">>>", ">>", "<<"}) {
        if (!rest.starts_with(mark)) continue;
        next_ += mark.size();
        return Token::mark;
      }
    }
    ++next_;
    return Token::mark;
  }

  bool sees(char mark) const { return kind_ == Token::mark && token_.size() == 1 && token_[0] == mark; }

  bool take(char mark) {
    if (!sees(mark)) return false;
    advance();
    return true;
  }

  Expr closed_by(char mark, Expr inside) { return take(mark) ? bounded(std::move(inside)) : fail(); }

  Expr bounded(Expr expr) { return expr.depth() <= std::min(kMaxNesting, rules_.max_depth) ? std::move(expr) : fail(); }

  Expr deeper(Expr (QuickParser::*rule)()) {
    if (nesting_ == kMaxNesting) return fail();
    ++nesting_;
    Expr result = (this->*rule)();
    --nesting_;
    return result;
  }

  Expr expression() { return deeper(&QuickParser::conditional); }

  Expr conditional() {
    Expr condition = operators_above(kConditionalPrecedence);
    if (!take('?')) return condition;
    Expr then = closed_by(':', expression());
    return bounded(Expr::conditional(std::move(condition), std::move(then), expression()));
  }

  Expr operators_above(int floor) {
    Expr left = unary();
    while (binary_ && precedence(*binary_) > floor) {
      const Op op = *binary_;
      std::vector<Expr> operands{std::move(left)};
      while (binary_ == op) {
        advance();
        operands.push_back(operators_above(precedence(op)));
      }
      left = bounded(Expr::chain(op, std::move(operands)));
    }
    return left;
  }

  Expr unary() {
    if (const auto op = kind_ == Token::mark ? unary_operator(token_) : std::nullopt) {
      advance();
      return bounded(Expr::unary(*op, deeper(&QuickParser::unary)));
    }
    Expr left = postfix();
    if (binary_ != Op::elvis) return left;
    advance();
    return bounded(Expr::binary(Op::elvis, std::move(left), deeper(&QuickParser::unary)));
  }

  Expr postfix() {
    Expr base = atom();
    while (true) {
      if (take('.')) {
        base = bounded(Expr::select(std::move(base), name()));
      } else if (take('[')) {
        base = closed_by(']', Expr::subscript(std::move(base), expression()));
      } else {
        return base;
      }
    }
  }

  Expr atom() {
    if (std::optional<Expr> value = literal()) {
      advance();
      return std::move(*value);
    }
    if (take('(')) return closed_by(')', Expr::parentheses(expression()));
    if (take('{')) return closed_by('}', Expr::list(expressions_until('}')));
    if (take('[')) return closed_by(']', ad());
    Name word = name();
    if (!take('(')) return Expr::attribute(std::move(word));
    Expr call = closed_by(')', Expr::call(std::move(word), expressions_until(')')));
    return is_bad_time_literal(call) ? fail() : std::move(call);
  }

  std::optional<Expr> literal() const {
    if (kind_ == Token::word) return word_literal(token_);
    if (kind_ == Token::number) return number_literal(token_);
    if (kind_ != Token::string) return std::nullopt;
    const std::string_view inside = token_.substr(1, token_.size() - 2);
    if (plain_string_) return Expr::of(inside);
    const std::optional<std::string> bytes = unescape(inside, rules_);
    return bytes ? std::optional(Expr::of(*bytes)) : std::nullopt;
  }

  Name name() {
    if (kind_ != Token::word || is_reserved(token_)) fail();
    Name word(token_);
    advance();
    return word;
  }

  std::vector<Expr> expressions_until(char end) {
    std::vector<Expr> items;
    if (sees(end)) return items;
    do {
      items.push_back(expression());
    } while (take(','));
    return items;
  }

  Expr ad() {
    std::vector<Attribute> attributes;
    do {
      if (kind_ != Token::word) continue;
      Name word = name();
      attributes.push_back({std::move(word), take('=') ? expression() : fail()});
    } while (take(';'));
    return Expr::of(ClassAd(std::move(attributes)));
  }

  std::string_view text_;
  const ParseRules& rules_;
  std::size_t next_ = 0;
  std::size_t count_ = 0;
  int nesting_ = 0;
  Token kind_ = Token::end;
  std::string_view token_;
  std::optional<Op> binary_;  // What the token means between two operands.
  bool plain_string_ = false;
};

}  // namespace

std::optional<Expr> parse_quickly(std::string_view text, const ParseRules& rules) {
  return QuickParser(text, rules).whole();
}

}  // namespace gleaner::classad
