#include "hetra/io/http.hpp"

#include "plugins/loading.hpp"

namespace hetra::io {

HttpResponse send_request(const HttpRequest& request) {
  return modules::open_module<decltype(send_request)>("http/client.so",
                                                      "libcurl, which it needs for a market's URL")(request);
}

std::unique_ptr<HttpServer> start_server(const HttpListening& listening, HttpService& service) {
  return modules::open_module<decltype(start_server)>(
      "http/server.so", "libmicrohttpd, which it needs to serve")(listening, service);
}

}  // namespace hetra::io
