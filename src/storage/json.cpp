#include "storage/json.hpp"

#include <unordered_map>
#include <vector>

#include "files/limits.hpp"

namespace hetra::io {
namespace {

/// Copying and printing a document recurse, and so does UBJSON's parser, so shapes are checked first.
class ShapeCheck {
 public:
  void open() {
    if (keys_.size() == kMostNesting)
      throw DataError(
          fmt::format("it is nested more than {} deep, as no such file is; write it again", kMostNesting));
    keys_.push_back(0);
    add_bytes(kContainerBytes);
  }
  void close() {
    if (!keys_.empty()) keys_.pop_back();
  }
  void add_values(std::size_t count) { add_bytes(count * kValueBytes); }
  /// A document that runs out of memory half built ends the process, since its destructor allocates.
  void require_room() const {
    if (bytes_ > (1 << 20) && bytes_ > unused_memory()) throw std::bad_alloc();
  }
  /// What lies under an outermost key that `is_taken` takes no room.
  void add_key(bool is_taken = false) {
    if (keys_.size() == 1) is_taken_ = is_taken;
    add_bytes(kContainerBytes);
    if (!keys_.empty() && ++keys_.back() > kMostKeys)
      throw DataError(fmt::format(
          "an object in it has more than {} keys, as no such file has; write it again", kMostKeys));
  }

 private:
  // An array that has just doubled holds each value three times.
  static constexpr std::size_t kValueBytes = 3 * sizeof(Json);
  static constexpr std::size_t kContainerBytes = 96;

  void add_bytes(std::size_t bytes) { bytes_ += is_taken_ ? 0 : bytes; }

  bool is_taken_ = false;
  std::size_t bytes_ = 0;  ///< that the document may take
  std::vector<std::size_t> keys_;
};

/// UBJSON can declare any number of values that take no bytes.
class BinaryCheck final : public nlohmann::json_sax<Json>, public ShapeCheck {
 public:
  explicit BinaryCheck(std::size_t bytes) : values_left_(bytes) {}

  bool null() override { return add_value(); }
  bool boolean(bool /*value*/) override { return add_value(); }
  bool number_integer(number_integer_t /*value*/) override { return add_values(1), true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return add_values(1), true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return add_values(1), true;
  }
  bool string(string_t& /*value*/) override { return add_values(1), true; }
  bool binary(binary_t& /*value*/) override { return add_values(1), true; }
  bool start_object(std::size_t /*size*/) override { return open(), true; }
  bool key(string_t& /*name*/) override { return add_key(), true; }
  bool end_object() override { return close(), true; }
  bool start_array(std::size_t /*size*/) override { return open(), true; }
  bool end_array() override { return close(), true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool add_value() { return values_left_-- > 0; }

  std::size_t values_left_;
};

/// Builds a document in linear time. The library's own builder searches an object for each new key, and
/// copies all its values whenever it grows.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Json document;

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open_.emplace_back(), true; }
  bool key(string_t& name) override { return open_.back().keys.push_back(std::move(name)), true; }
  bool end_object() override {
    auto [keys, values] = close();
    Json::object_t object;
    object.reserve(keys.size());
    // A key that is repeated has its last value, as for Python, XGBoost and browsers.
    std::unordered_map<std::string_view, std::size_t> last;
    for (std::size_t k = 0; k < keys.size(); ++k) last[keys[k]] = k;
    for (std::size_t k = 0; k < keys.size(); ++k) {
      if (last.size() == keys.size() || last[keys[k]] == k)
        object.emplace_back(keys[k], std::move(values[k]));
    }
    return add(std::move(object));
  }
  bool start_array(std::size_t /*size*/) override { return open_.emplace_back(), true; }
  bool end_array() override { return add(close().values); }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    if (const auto* syntax = dynamic_cast<const Json::parse_error*>(&error)) throw *syntax;
    throw DataError("it has a number that is too large");
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  Container close() {
    Container last = std::move(open_.back());
    open_.pop_back();
    return last;
  }
  bool add(Json value) {
    (open_.empty() ? document : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  std::vector<Container> open_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view taken, const Json::parser_callback_t& keep) {
  const std::string quoted = fmt::format("\"{}\"", taken);
  ShapeCheck check;
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') is_quoted = !is_quoted;
    if (byte == '\\') ++at;
    if (is_quoted) continue;
    if (byte == '[' || byte == '{') check.open();
    if (byte == ']' || byte == '}') check.close();
    if (byte == ':') check.add_key(keep && text.substr(0, at).ends_with(quoted));
    if (byte == ',') check.add_values(1);
  }
  check.require_room();
  if (keep) return Json::parse(text, keep);
  Builder builder;
  Json::sax_parse(text, &builder);
  return std::move(builder.document);
}

Json parse_ubjson(std::string_view bytes) {
  BinaryCheck check(bytes.size());
  if (!Json::sax_parse(bytes, &check, Json::input_format_t::ubjson))
    throw DataError("it is not UBJSON, or it is cut off");
  check.require_room();
  return Json::from_ubjson(bytes);
}

}  // namespace hetra::io
