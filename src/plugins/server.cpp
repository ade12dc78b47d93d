// A server on libmicrohttpd, with a thread for each connection.
#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>

#include "hetra/io/http.hpp"
#include "plugins/connections.hpp"
#include "support/names.hpp"

namespace hetra::modules {
namespace {

// Of a request's line and headers.
constexpr std::size_t kMostHeadBytes = 128 << 10;
// A refused body up to this size is read and thrown away. Closing on it unread could lose the refusal on its
// way.
constexpr double kMostDrained = 1 << 20;

int listening_socket(const io::HttpListening& listening) {
  addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(listening.address.c_str(), std::to_string(listening.port).c_str(), &wanted, &found) != 0)
    throw InvalidArgument(fmt::format("'{}' is no address", listening.address));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  const int own = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  if (own >= 0 && setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
      bind(own, found->ai_addr, found->ai_addrlen) == 0 && listen(own, SOMAXCONN) == 0)
    return own;
  const std::string cause = std::strerror(errno);
  if (own >= 0) close(own);
  throw DataError(fmt::format("cannot listen on {}, port {}: {}", listening.address, listening.port, cause));
}

int port_of(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXSERV> port{};
  auto* general = reinterpret_cast<sockaddr*>(&address);
  getsockname(socket, general, &size);
  getnameinfo(general, size, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
  return std::stoi(port.data());
}

io::HttpFields fields_of(MHD_Connection* connection, MHD_ValueKind kind) {
  io::HttpFields fields;
  const auto take = [](void* list, MHD_ValueKind /*kind*/, const char* name, const char* value) {
    static_cast<io::HttpFields*>(list)->emplace_back(name, value != nullptr ? value : "");
    return MHD_YES;
  };
  MHD_get_connection_values(connection, kind, take, &fields);
  return fields;
}

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

Connections::Handle handle_of(MHD_Connection* connection) {
  return *static_cast<Connections::Handle*>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
}

std::string client_of(MHD_Connection* connection) {
  const sockaddr* address =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
              text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

MHD_Result respond(MHD_Connection* connection, io::HttpResponse response) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> sent(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!sent) return MHD_NO;
  response.headers.emplace_back("Content-Type", response.type);
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(sent.get(), name.c_str(), value.c_str());
  return MHD_queue_response(connection, response.status, sent.get());
}

/// One request while it arrives.
class Arrival {
 public:
  Arrival(MHD_Connection* connection, const char* method, const char* path, io::HttpService& service,
          Connections& connections, int response_seconds)
      : connection_(connection),
        connections_(connections),
        handle_(handle_of(connection)),
        response_seconds_(response_seconds),
        request_{.method = method,
                 .target = path,
                 .query = fields_of(connection, MHD_GET_ARGUMENT_KIND),
                 .client = client_of(connection)} {
    for (auto& [name, value] : fields_of(connection, MHD_HEADER_KIND))
      request_.headers[lower_case(name)] = value;
    connections_.work(handle_);
    exchange_ = service.begin(request_);
    connections_.await(handle_, exchange_->most_seconds);
    if (!exchange_->refusal && lower_case(request_.headers["content-type"]).starts_with("multipart/"))
      form_.reset(MHD_create_post_processor(connection, 64 << 10, take_part, this));
  }

  MHD_Result after_headers() {
    const bool is_short = number_in(request_.headers["content-length"]) <= kMostDrained;
    const bool has_body =
        request_.headers.contains("transfer-encoding") || !request_.headers["content-length"].empty();
    if (!exchange_->refusal || !has_body || (is_short && !request_.headers.contains("expect")))
      return MHD_YES;
    return respond(connection_, *exchange_->refusal);
  }

  MHD_Result take(std::string_view piece) {
    bytes_ += piece.size();
    if (exchange_->refusal) return static_cast<double>(bytes_) > kMostDrained ? MHD_NO : MHD_YES;
    if (bytes_ > exchange_->most_bytes) return MHD_NO;
    connections_.receive(handle_, piece.size(), exchange_->is_counted);
    if (!form_) {
      request_.body += piece;
    } else if (MHD_post_process(form_.get(), piece.data(), piece.size()) != MHD_YES) {
      // The service then finds the parts lacking.
      form_.reset();
      request_.parts.clear();
    }
    return MHD_YES;
  }

  MHD_Result finish() {
    form_.reset();
    connections_.work(handle_);
    const auto is_awaited = [socket = socket_of(connection_)] {
      pollfd watched{.fd = socket, .events = POLLRDHUP};
      return poll(&watched, 1, 0) <= 0;
    };
    io::HttpResponse response =
        exchange_->refusal ? *exchange_->refusal : exchange_->answer(request_, is_awaited);
    request_ = {};
    // A client that does not read soon loses its credit to the idle limit.
    connections_.await(handle_, response_seconds_, response.body.size());
    return respond(connection_, std::move(response));
  }

 private:
  static MHD_Result take_part(void* self, MHD_ValueKind /*kind*/, const char* name, const char* /*file*/,
                              const char* /*type*/, const char* /*encoding*/, const char* bytes,
                              std::uint64_t /*offset*/, std::size_t size) try {
    if (name != nullptr) static_cast<Arrival*>(self)->request_.parts[name].append(bytes, size);
    return MHD_YES;
  } catch (const std::bad_alloc&) {
    return MHD_NO;
  }

  MHD_Connection* connection_;
  Connections& connections_;
  Connections::Handle handle_;
  int response_seconds_;
  io::HttpRequest request_;
  std::unique_ptr<io::HttpExchange> exchange_;
  std::unique_ptr<MHD_PostProcessor, MHD_Result (*)(MHD_PostProcessor*)> form_{nullptr,
                                                                               MHD_destroy_post_processor};
  std::size_t bytes_ = 0;
};

class Server final : public io::HttpServer {
 public:
  Server(const io::HttpListening& listening, io::HttpService& service)
      : service_(service),
        limits_(listening),
        connections_(listening),
        socket_(listening_socket(listening)),
        port_(port_of(socket_)) {
    // The library's own limit leaves room for connections that have been cut and are not yet closed.
    daemon_ = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_POLL | MHD_USE_ITC, 0,
        nullptr, nullptr, on_data, this, MHD_OPTION_LISTEN_SOCKET, socket_, MHD_OPTION_CONNECTION_LIMIT,
        3 * listening.most_connections, MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,
        MHD_OPTION_CONNECTION_TIMEOUT, listening.idle_seconds, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        kMostHeadBytes, MHD_OPTION_NOTIFY_COMPLETED, on_end, this, MHD_OPTION_END);
    if (daemon_ == nullptr) throw DataError("libmicrohttpd cannot start");
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  ~Server() override {
    MHD_quiesce_daemon(daemon_);
    shutdown(socket_, SHUT_RDWR);
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    ended_.wait(lock, [&] { return under_way_ == 0; });
    lock.unlock();
    MHD_stop_daemon(daemon_);
    close(socket_);
  }

  [[nodiscard]] int port() const override { return port_; }

 private:
  /// It is called once for the headers, then for each piece of the body, and last without one.
  static MHD_Result on_data(void* self, MHD_Connection* connection, const char* path, const char* method,
                            const char* /*version*/, const char* piece, std::size_t* size, void** state) try {
    auto& server = *static_cast<Server*>(self);
    if (*state == nullptr) {
      auto arrival = std::make_unique<Arrival>(connection, method, path, server.service_, server.connections_,
                                               server.limits_.response_seconds);
      const std::lock_guard lock(server.mutex_);
      if (server.is_stopping_) return MHD_NO;
      ++server.under_way_;
      *state = arrival.release();
      return static_cast<Arrival*>(*state)->after_headers();
    }
    auto& arrival = *static_cast<Arrival*>(*state);
    return *size > 0 ? arrival.take({piece, std::exchange(*size, 0)}) : arrival.finish();
  } catch (const std::exception&) {
    return MHD_NO;
  }

  static void on_connection(void* self, MHD_Connection* connection, void** state,
                            MHD_ConnectionNotificationCode event) {
    Connections& connections = static_cast<Server*>(self)->connections_;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
      *state = new Connections::Handle(connections.open(socket_of(connection)));
    } else {
      connections.close(*std::unique_ptr<Connections::Handle>(static_cast<Connections::Handle*>(*state)));
    }
  }

  static void on_end(void* self, MHD_Connection* connection, void** state,
                     MHD_RequestTerminationCode /*how*/) {
    if (*state == nullptr) return;
    delete static_cast<Arrival*>(std::exchange(*state, nullptr));
    auto& server = *static_cast<Server*>(self);
    server.connections_.await(handle_of(connection), server.limits_.header_seconds);
    const std::lock_guard lock(server.mutex_);
    --server.under_way_;
    server.ended_.notify_all();
  }

  io::HttpService& service_;
  io::HttpListening limits_;
  Connections connections_;
  int socket_, port_;
  std::mutex mutex_;
  std::condition_variable ended_;
  int under_way_ = 0;
  bool is_stopping_ = false;
  MHD_Daemon* daemon_ = nullptr;
};

std::unique_ptr<io::HttpServer> start(const io::HttpListening& listening, io::HttpService& service) {
  return std::make_unique<Server>(listening, service);
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API decltype(hetra::io::start_server)* const hetra_module = hetra::modules::start;
