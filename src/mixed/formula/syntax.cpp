#include "mixed/formula/syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tao/pegtl.hpp>

#include "files/limits.hpp"
#include "files/utf8.hpp"

namespace hetra::io {
namespace {

namespace peg = tao::pegtl;
using Kind = Expression::Kind;

// Every walk over the tree recurses, and a sum of n terms is n deep.
constexpr Index kMostTokens = 2000;

namespace grammar {

using peg::one;
using peg::opt;
using peg::seq;
using peg::sor;
using peg::star;

// These match wherever nothing else does, and their actions throw. So no rule has to undo its actions.
struct NoValue : peg::success {};
struct NoClosing : peg::success {};
struct NoBackquote : peg::success {};
struct NoQuote : peg::success {};
struct NoTilde : peg::success {};
struct NoEnd : peg::success {};

struct Blanks : star<peg::space> {};
struct Letter
    : sor<peg::alpha, one<'.', '_'>, peg::utf8::range<0xc0, 0x1fff>, peg::utf8::range<0x3040, 0x10ffff>> {};
struct PlainName : seq<Letter, star<sor<Letter, peg::digit>>> {};
struct Digits : peg::plus<peg::digit> {};
struct Number : seq<sor<seq<Digits, opt<one<'.'>, opt<Digits>>>, seq<one<'.'>, Digits>>,
                    opt<one<'e', 'E'>, opt<one<'+', '-'>>, Digits>> {};
struct QuotedName : peg::plus<peg::not_one<'`'>> {};
struct Quoted : seq<one<'`'>, sor<QuotedName, NoBackquote>, sor<one<'`'>, NoBackquote>> {};
template <char Quote>
struct Words : star<peg::not_one<Quote>> {};
template <char Quote>
struct Text : seq<one<Quote>, Words<Quote>, sor<one<Quote>, NoQuote>> {};
// As in splines::ns.
struct Package : seq<peg::plus<peg::alnum>, peg::two<':'>> {};

template <class Rule>
struct Symbol : Rule {};
template <class Rule, class Operand>
struct Infix : seq<Symbol<Rule>, Blanks, Operand> {};

struct Bars;
struct Signed;
struct Opening : one<'('> {};
struct Closing : sor<one<')'>, NoClosing> {};
struct Inner : seq<Blanks, Bars, opt<Infix<one<'='>, Bars>>> {};
struct Brackets : seq<Opening, Inner, Closing> {};
struct Arguments : one<'('> {};
struct Call : seq<Arguments, Inner, star<one<','>, Inner>, Closing> {};
struct Value : seq<sor<Number, Brackets, Quoted, Text<'"'>, Text<'\''>,
                       seq<opt<Package>, PlainName, Blanks, opt<Call>>, NoValue>,
                   Blanks> {};
struct Power : seq<Value, opt<Infix<one<'^'>, Signed>>> {};
struct Prefix : seq<Symbol<one<'-', '+'>>, Blanks, Signed> {};
struct Signed : sor<Prefix, Power> {};
struct Colons : seq<Signed, star<Infix<one<':'>, Signed>>> {};
struct Special : seq<one<'%'>, opt<sor<peg::string<'i', 'n'>, one<'/'>>>, one<'%'>> {};
struct Specials : seq<Colons, star<Infix<Special, Colons>>> {};
struct Product : seq<Specials, star<Infix<one<'*', '/'>, Specials>>> {};
struct Sum : seq<Product, star<Infix<one<'+', '-'>, Product>>> {};
struct Relation : sor<seq<one<'<', '>', '=', '!'>, one<'='>>, one<'<', '>'>> {};
struct Comparison : seq<Sum, opt<Infix<Relation, Sum>>> {};
struct Negated;
struct Negation : seq<Symbol<one<'!'>>, Blanks, Negated> {};
struct Negated : sor<Negation, Comparison> {};
struct Ands : seq<Negated, star<Infix<one<'&'>, Negated>>> {};
struct Bars : seq<Ands, star<Infix<seq<one<'|'>, opt<one<'|'>>>, Ands>>> {};
struct Whole : seq<Blanks, Bars, sor<Infix<one<'~'>, Bars>, NoTilde>, sor<peg::eof, NoEnd>> {};
struct RightSide : seq<Blanks, opt<one<'~'>>, Blanks, Bars, sor<peg::eof, NoEnd>> {};

}  // namespace grammar

/// Operands and operators wait on one stack.
struct TreeBuilder {
  std::string_view formula;
  std::vector<Expression> stack;
  Index tokens = 0;
  std::size_t depth = 0;

  [[noreturn]] void reject(const char* where, std::string_view problem) const {
    throw InvalidArgument(with_place(problem, formula, where - formula.data()));
  }

  void push(Kind kind, std::string_view token) {
    if (++tokens > kMostTokens)
      reject(std::to_address(token.begin()),
             fmt::format("a formula may have at most {} names, numbers and operators", kMostTokens));
    stack.push_back({kind, std::string(token), static_cast<std::size_t>(token.data() - formula.data())});
  }

  Expression pop() {
    Expression last = std::move(stack.back());
    stack.pop_back();
    return last;
  }

  void attach() {
    Expression operand = pop();
    stack.back().operands.push_back(std::move(operand));
  }

  void join() {
    Expression right = pop();
    Expression symbol = pop();
    symbol.operands.push_back(pop());
    symbol.operands.push_back(std::move(right));
    stack.push_back(std::move(symbol));
  }

  void open(std::string_view bracket) {
    if (++depth > kMostNesting)
      reject(&bracket.front(), fmt::format("brackets may be at most {} deep", kMostNesting));
  }
};

template <class Rule>
struct Action : peg::nothing<Rule> {};

/// An action that calls act(builder, matched text).
template <auto act>
struct Calling {
  template <class Input>
  static void apply(const Input& input, TreeBuilder& builder) {
    act(builder, input.string_view());
  }
};

template <Kind kind>
void push_token(TreeBuilder& builder, std::string_view token) {
  builder.push(kind, token);
}

void join_operands(TreeBuilder& builder, std::string_view /*text*/) { builder.join(); }
void attach_operand(TreeBuilder& builder, std::string_view /*text*/) { builder.attach(); }
void close_brackets(TreeBuilder& builder, std::string_view /*text*/) { --builder.depth; }

void open_brackets(TreeBuilder& builder, std::string_view token) {
  builder.open(token);
  builder.push(Kind::Brackets, token);
}

void open_call(TreeBuilder& builder, std::string_view token) {
  builder.open(token);
  builder.stack.back().kind = Kind::Call;
}

template <class Rule>
void complain(TreeBuilder& builder, std::string_view here) {
  const char* where = here.data();
  const char next = where == builder.formula.data() + builder.formula.size() ? '\0' : *where;
  if (std::is_same_v<Rule, grammar::NoBackquote>)
    builder.reject(where, "a name and a closing backquote must follow");
  if (std::is_same_v<Rule, grammar::NoQuote>) builder.reject(where, "a closing quote is missing");
  if (std::is_same_v<Rule, grammar::NoValue>)
    builder.reject(where, "a column, a number or a bracket must follow");
  if (std::is_same_v<Rule, grammar::NoClosing> && (next == '\0' || next == ',' || next == '~'))
    builder.reject(where, "a closing bracket is missing");
  if (next == '\0' || (next == '=' && std::is_same_v<Rule, grammar::NoTilde>))
    builder.reject(where, "a ~ must stand between the response and the terms");
  if (next == ')') builder.reject(where, "this bracket closes nothing");
  if (next == '~')
    builder.reject(where,
                   "a formula has only one ~; that of the zeros or the dispersion has no response, and "
                   "nonlinear models are not fitted");
  builder.reject(where,
                 "an operator such as + is missing, or a column's name needs backquotes, as in `my column`");
}

// clang-format off
template <> struct Action<grammar::Number> : Calling<push_token<Kind::Number>> {};
template <> struct Action<grammar::PlainName> : Calling<push_token<Kind::Name>> {};
template <> struct Action<grammar::QuotedName> : Calling<push_token<Kind::Name>> {};
template <class Rule> struct Action<grammar::Symbol<Rule>> : Calling<push_token<Kind::Operator>> {};
template <class Rule, class Operand> struct Action<grammar::Infix<Rule, Operand>> : Calling<join_operands> {};
template <> struct Action<grammar::Prefix> : Calling<attach_operand> {};
template <> struct Action<grammar::Negation> : Calling<attach_operand> {};
template <char Quote> struct Action<grammar::Words<Quote>> : Calling<push_token<Kind::Text>> {};
template <> struct Action<grammar::NoQuote> : Calling<complain<grammar::NoQuote>> {};
template <> struct Action<grammar::Inner> : Calling<attach_operand> {};
template <> struct Action<grammar::Opening> : Calling<open_brackets> {};
template <> struct Action<grammar::Arguments> : Calling<open_call> {};
template <> struct Action<grammar::Closing> : Calling<close_brackets> {};
template <> struct Action<grammar::NoValue> : Calling<complain<grammar::NoValue>> {};
template <> struct Action<grammar::NoClosing> : Calling<complain<grammar::NoClosing>> {};
template <> struct Action<grammar::NoBackquote> : Calling<complain<grammar::NoBackquote>> {};
template <> struct Action<grammar::NoTilde> : Calling<complain<grammar::NoTilde>> {};
template <> struct Action<grammar::NoEnd> : Calling<complain<grammar::NoEnd>> {};
// clang-format on

bool needs_backquotes(const std::string& name) {
  return !peg::parse<peg::seq<peg::not_at<grammar::Number>, grammar::PlainName, peg::eof>>(
      peg::memory_input(name, ""));
}

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

template <class Rule>
Expression parsed(std::string_view formula) {
  if (!is_utf8(formula)) throw InvalidArgument("the formula is not UTF-8 text");
  TreeBuilder builder{formula};
  peg::parse<Rule, Action>(peg::memory_input(formula.data(), formula.size(), ""), builder);
  return builder.pop();
}

}  // namespace

Expression parse_syntax(std::string_view formula) { return parsed<grammar::Whole>(formula); }
Expression parse_terms(std::string_view formula) { return parsed<grammar::RightSide>(formula); }

std::string to_text(const Expression& expression) {
  const std::string& text = expression.text;
  if (expression.kind == Kind::Number) return text;
  if (expression.kind == Kind::Text)
    return fmt::format("{0}{1}{0}", text.find('"') == std::string::npos ? '"' : '\'', text);
  if (expression.kind == Kind::Name) return needs_backquotes(text) ? "`" + text + "`" : text;
  std::vector<std::string> parts;
  parts.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) parts.push_back(to_text(operand));
  if (expression.kind != Kind::Operator)
    return fmt::format("{}({})", expression.kind == Kind::Call ? text : "", fmt::join(parts, ", "));
  if (parts.size() == 1) return text + parts[0];
  const bool is_tight = text == "^" || text == ":" || text == "/" || text == "%%" || text == "%/%";
  return std::move(parts[0]) + (is_tight ? text : " " + text + " ") + parts[1];
}

std::string with_place(std::string_view problem, std::string_view formula, std::size_t at) {
  constexpr std::size_t kShown = 40;
  std::size_t first = at - std::min(at, kShown);
  while (first > 0 && !starts_character(formula[first])) --first;
  std::size_t end = std::min(formula.size(), at + kShown);
  while (end < formula.size() && !starts_character(formula[end])) ++end;
  return fmt::format("{}. That is at character {} of the formula: {}{}<here>{}{}", problem,
                     1 + std::ranges::count_if(formula.substr(0, at), starts_character),
                     first > 0 ? "..." : "", formula.substr(first, at - first), formula.substr(at, end - at),
                     end < formula.size() ? "..." : "");
}

}  // namespace hetra::io
