// As much of HTTP as a served market needs. libcurl and libmicrohttpd do the work, in modules that are opened
// when they are first needed.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hetra/error.hpp"

namespace hetra::io {

using HttpFields = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string target;  ///< a client's URL or a server's path, without the query
  HttpFields query;
  std::map<std::string, std::string> headers;  ///< by their names in lower case
  std::string body;
  std::map<std::string, std::string> parts;  ///< of a form, in place of a body
  std::string client;                        ///< its address, on a server
};

struct HttpResponse {
  int status = 200;
  std::string type;
  std::string body;
  HttpFields headers;  ///< a client gets none
};

/// It follows no redirection, and checks certificates against the system's, or those of SSL_CERT_FILE. Having
/// no response is a DataError.
HETRA_API HttpResponse send_request(const HttpRequest& request);

/// One request's time on a server, from its headers to the end of its response.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;
  /// With the whole body. `is_awaited` turns false once the client has gone.
  virtual HttpResponse answer(const HttpRequest& request, const std::function<bool()>& is_awaited) = 0;

  std::optional<HttpResponse> refusal;  ///< that the headers alone have earned
  std::size_t most_bytes = 0;           ///< of the body; the connection is closed past them
  double most_seconds = 0;              ///< in which the body must arrive
  bool is_counted = true;               ///< whether its body counts towards `HttpListening::most_held_bytes`
};

/// It is called from many threads.
class HttpService {
 public:
  virtual ~HttpService() = default;
  virtual std::unique_ptr<HttpExchange> begin(const HttpRequest& headers) = 0;
};

struct HttpListening {
  std::string address;  ///< numeric
  int port = 0;         ///< 0 takes a free one
  /// Past either limit, the client that has kept the server waiting longest is cut off.
  int most_connections = 0;
  std::size_t most_held_bytes = 0;
  int idle_seconds = 0;
  int header_seconds = 0;    ///< from the end of a connection's last request
  int response_seconds = 0;  ///< in which the client must take it
};

/// Serves until it is destroyed, which first finishes the exchanges that have begun.
class HttpServer {
 public:
  virtual ~HttpServer() = default;
  [[nodiscard]] virtual int port() const = 0;
};

/// The service must outlive the server.
HETRA_API std::unique_ptr<HttpServer> start_server(const HttpListening& listening, HttpService& service);

}  // namespace hetra::io
